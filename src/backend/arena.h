#pragma once

#include "backend/stream_file.h"
#include "backend/weight_store.h"
#include "os/mapping.h"
#include "program/layout.h"

namespace caravan {

/// The memory of one Layout. It may outlive its Backend, so that the next plan can take weights
/// over.
class Arena final : public WeightStore {
 public:
  /// Touches no page. Weights that the Layout streams go into a file in `stream_folder`.
  Arena(Assignment assignment, Layout layout, const std::string& stream_folder = {});

  const Assignment& assignment() const override { return assignment_; }
  const Layout& layout() const { return layout_; }
  std::byte* data() const { return memory_.data(); }
  /// Null unless it streams.
  const StreamFile* stream_file() const { return file_.get(); }

  void write_packed(const Piece& piece, const std::byte* packed) override;
  void read_packed(const Piece& piece, std::byte* packed) const override;

 private:
  std::byte* block_in_memory(const Piece& piece, uint32_t block) const override;
  std::optional<uint64_t> block_in_file(const Piece& piece, uint32_t block) const;

  Assignment assignment_;
  Layout layout_;
  Mapping memory_;
  std::unique_ptr<StreamFile> file_;
};

}  // namespace caravan
