#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <string>

#include "base/units.h"
#include "os/descriptor.h"

// For files that Caravan keeps for itself. What returns false leaves the cause in `errno`.

namespace caravan {

/// With its parents. True if it is there already.
bool make_folders(const std::string& path);

/// Whether the file is on tmpfs or the like, and so takes memory.
bool lives_in_memory(int descriptor);

struct DiskRoom {
  Bytes free;
  Bytes spare;  ///< Without what is left to the rest of the system.
};
/// Of the disk that holds the file; nothing is free if it cannot be asked.
DiskRoom room_on_disk(int descriptor);

/// All of the bytes, or false.
bool read_at(int descriptor, uint64_t offset, std::span<std::byte> out);
bool write_at(int descriptor, uint64_t offset, std::span<const std::byte> data);

/// Lets the system forget the cached pages of a part of a file, or by default of all of it.
void drop_file_pages(int descriptor, uint64_t offset = 0, uint64_t length = 0);

/// Sends written files to the disk at once and then drops their pages, so that no more than about
/// `window` are ever dirty. A cgroup cannot reclaim dirty pages, and may kill instead.
class WriteBehind {
 public:
  static constexpr Bytes window = mebibytes(4);

  /// Waits for earlier files if need be.
  void add(Descriptor file, Bytes size);

 private:
  std::deque<std::pair<Descriptor, Bytes>> files_;
  uint64_t dirty_ = 0;
};

/// Waits until the disk has what was written, without the promises and the cost of `fsync`.
/// False if the disk did not take it.
bool write_out_and_drop(int descriptor);

}  // namespace caravan
