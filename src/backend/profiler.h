#pragma once

#include <vector>

#include "backend/backend.h"

namespace caravan {

/// Adds up the operations' costs by kind, across layers. Cheap enough to be always on.
class Profiler {
 public:
  explicit Profiler(const Program& program);

  void add(size_t operation, bool decoding, double seconds, uint64_t bytes, uint64_t products) {
    ProfileEntry& entry = entries_[entry_of_[operation] + (decoding ? 1 : 0)];
    entry.seconds += seconds;
    entry.bytes += bytes;
    entry.products += products;
  }

  /// Those that ran.
  std::vector<ProfileEntry> entries() const;

 private:
  std::vector<ProfileEntry> entries_;  ///< In pairs: prompts, then decoding.
  std::vector<uint32_t> entry_of_;
};

}  // namespace caravan
