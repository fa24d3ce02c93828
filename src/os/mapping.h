#pragma once

#include <cstddef>
#include <span>

#include "base/units.h"

namespace caravan {

/// Zeroed memory that belongs to no file and has no name, so nothing of it outlives its processes.
class Mapping {
 public:
  enum class Sharing {
    alone,          ///< On huge pages where the system offers them.
    with_children,  ///< Processes forked later see the same bytes.
  };

  /// Fails with `ErrorKind::does_not_fit` if the system refuses.
  Mapping(Bytes size, Sharing sharing);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  std::byte* data() const { return start_; }

 private:
  size_t size_;
  std::byte* start_;
};

/// Makes the system provide these pages now, not at their first use.
void touch_pages(std::span<std::byte> memory);

/// Gives the whole pages within back to the system. They read as zeros afterwards.
void release_pages(std::span<std::byte> memory);
/// How much the system has provided of the whole pages within.
Bytes resident_part(std::span<std::byte> memory);

}  // namespace caravan
