#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <string>

#include "base/units.h"
#include "os/descriptor.h"

namespace caravan {

/// The packed weights that a node streams, in the order in which it uses them. The file has no
/// name, so nothing can delete or change it, and nothing of it outlives the process. Any number of
/// threads may use it at once.
class StreamFile {
 public:
  /// Takes the room now. Fails if the folder's disk lacks it, or is no disk.
  StreamFile(const std::string& folder, Bytes size);

  void write(uint64_t offset, std::span<const std::byte> data);
  void read(uint64_t offset, std::span<std::byte> out) const;

  /// Past the page cache, where the file system allows it. The offset, the size and the address are
  /// multiples of `StreamRing::sector`. Returns 0 or an `errno`, and allocates nothing.
  int read_sectors(uint64_t offset, std::span<std::byte> out) const;
  [[noreturn]] void fail_to_read(int error) const;

 private:
  /// Waits for the disk if so much is dirty. Returns 0, or for ever the `errno` of a lost write.
  int write_out(uint64_t least_bytes) const;

  std::string folder_;
  Descriptor file_;
  Descriptor direct_;
  mutable std::mutex writing_;
  mutable uint64_t dirty_bytes_ = 0;
  mutable int write_error_ = 0;
};

}  // namespace caravan
