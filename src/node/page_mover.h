#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/cache_strips.h"
#include "node/options.h"
#include "os/descriptor.h"

namespace caravan {

class VulkanBackend;

/// Makes a Step's `PageMove`s on one node's part of the cache. Its swap file has no name, so it
/// ends with the process, and takes all its disk space at construction.
class PageMover {
 public:
  /// The cache is in `strips`, or else on a `gpu` that outlives it.
  PageMover(const Assignment& assignment, std::vector<CacheStrip> strips, VulkanBackend* gpu,
            const NodeOptions& options);

  /// They must lie within the Capacity. Allocates nothing.
  void make(std::span<const PageMove> moves);

 private:
  void open_swap_file(Bytes size, const NodeOptions& options);
  void swap(const PageMove& move);
  void transfer(bool stores, uint64_t offset, std::span<std::byte> bytes);

  std::vector<CacheStrip> strips_;
  VulkanBackend* gpu_;
  std::vector<std::byte> gpu_page_;  ///< On its way to or from the swap file.
  uint64_t slot_bytes_ = 0;
  std::string folder_;
  Descriptor file_;
};

}  // namespace caravan
