#include "node/disk_room.h"

#include <fcntl.h>

#include "base/error.h"
#include "os/disk.h"

namespace caravan {

void require_disk_room(std::string_view purpose, Bytes size, const NodeOptions& options) {
  if (!options.caches_weights || size == Bytes{}) return;
  const auto require_within = [&](Bytes most, std::string_view limit, std::string_view cure) {
    if (size <= most) return;
    fail("{} would take {} in {}, but {} is {}. {}", purpose, to_string(size), options.cache_folder,
         limit, to_string(most), cure);
  };
  if (options.cache_size) {
    require_within(*options.cache_size, "this worker's --cache-size", "Raise that, or ask less.");
  }
  make_folders(options.cache_folder);
  const Descriptor folder(::open(options.cache_folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  // Whoever makes the file says what is wrong with such a folder.
  if (!folder || lives_in_memory(folder.number())) return;
  const DiskRoom disk = room_on_disk(folder.number());
  require_within(disk.spare, "all that this disk can spare",
                 "Free some of it, or give the worker another --cache-dir.");
  if (!options.cache_size) {
    require_within({disk.free.count / 2}, "half of this disk's free space",
                   "Give the worker a --cache-size to allow more.");
  }
}

}  // namespace caravan
