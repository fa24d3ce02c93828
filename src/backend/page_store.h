#pragma once

#include <span>

#include "base/function_ref.h"
#include "base/units.h"

namespace caravan {

/// The ways in and out for a node's cache, between Steps. A page spans all of the node's layers and
/// heads that use its pool, and only this store can make sense of its bytes. Nothing allocates.
class PageStore {
 public:
  using Take = FunctionRef<void(std::span<const std::byte> part)>;
  using Fill = FunctionRef<void(std::span<std::byte> part)>;

  virtual ~PageStore() = default;

  virtual Bytes page_bytes(uint32_t pool) const = 0;
  /// The two must differ.
  virtual void copy_page(uint32_t pool, uint32_t from, uint32_t to) = 0;
  /// These pass the page's bytes in order, a part at a time.
  virtual void read_page(uint32_t pool, uint32_t page, Take take) = 0;
  virtual void write_page(uint32_t pool, uint32_t page, Fill fill) = 0;
};

}  // namespace caravan
