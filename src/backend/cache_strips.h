#pragma once

#include <cstddef>
#include <vector>

#include "backend/page_store.h"
#include "program/layout.h"

namespace caravan {

/// A cache in the processor's memory.
class CacheStrips final : public PageStore {
 public:
  /// All that a node holds, in `memory` laid out as `layout` says.
  CacheStrips(const Assignment& assignment, const Layout& layout, std::byte* memory);

  Bytes page_bytes(uint32_t pool) const override;
  void copy_page(uint32_t pool, uint32_t from, uint32_t to) override;
  void read_page(uint32_t pool, uint32_t page, Take take) override;
  void write_page(uint32_t pool, uint32_t page, Fill fill) override;

 private:
  /// The pages of one KV head in one layer, end to end.
  struct Strip {
    std::byte* data;
    size_t page_bytes;

    std::span<std::byte> page(uint32_t number) const {
      return {data + number * page_bytes, page_bytes};
    }
  };

  std::vector<std::vector<Strip>> pools_;
};

/// The size of one page over all layers and heads of a model, in the pool where it is largest.
Bytes largest_page(const Program& program, CacheType type);

}  // namespace caravan
