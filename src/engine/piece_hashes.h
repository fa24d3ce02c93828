#pragma once

#include "formats/origin.h"
#include "node/piece_hash.h"
#include "program/piece_grid.h"

namespace caravan {

/// The hashes of a model's pieces, as far as they are known. They are remembered from run to run
/// while the model's files stay untouched, since reading those from an SD card takes minutes.
/// Nothing here fails: what cannot be read or saved is computed again.
class PieceHashes {
 public:
  /// Without an `origin` or a `cache_folder` they last only as long as this does.
  PieceHashes(const PieceGrid& grid, std::shared_ptr<const Origin> origin,
              const std::string& cache_folder);

  /// Threads may use different ones at once.
  ContentHash& operator[](uint32_t piece) { return hashes_[piece]; }

  /// Saves them, if any are new.
  void save();

 private:
  ContentHash checksum() const;
  bool may_be_saved() const;

  std::shared_ptr<const Origin> origin_;
  std::string folder_;
  ContentHash name_;
  ContentHash saved_;  ///< The checksum of what is on the disk.
  std::vector<ContentHash> hashes_;
  bool files_had_settled_ = false;
};

}  // namespace caravan
