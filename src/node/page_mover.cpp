#include "node/page_mover.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "os/disk.h"
#include "os/files.h"

namespace caravan {

PageMover::PageMover(std::vector<CacheStrip> strips, uint32_t swap_pages,
                     const NodeOptions& options)
    : strips_(std::move(strips)), folder_(options.cache_folder) {
  std::map<uint32_t, uint64_t> page_bytes;
  for (const CacheStrip& strip : strips_) {
    slot_bytes_ = std::max(slot_bytes_, page_bytes[strip.pool] += strip.page_bytes);
  }
  if (swap_pages > 0 && slot_bytes_ > 0) open_swap_file({swap_pages * slot_bytes_}, options);
}

void PageMover::open_swap_file(Bytes size, const NodeOptions& options) {
  if (folder_.empty()) {
    fail("--swap-space needs a cache folder on each node. Set CARAVAN_CACHE, or leave it out.");
  }
  if (options.cache_size && size > *options.cache_size) {
    fail("{} of swap space is asked of a node whose --cache-size is {}. Lower --swap-space.",
         to_string(size), to_string(*options.cache_size));
  }
  if (!make_folders(folder_)) fail_to_write(folder_);
  std::string path = folder_ + "/swap-XXXXXX";
  file_ = Descriptor(::mkostemp(path.data(), O_CLOEXEC));
  if (!file_) fail_to_write(path);
  ::unlink(path.c_str());
  if (lives_in_memory(file_.number())) {
    fail(
        "{} lies in memory, so swapping to it would free none. Set CARAVAN_CACHE to a folder on a "
        "disk, or leave out --swap-space.",
        folder_);
  }
  if (const int error = ::posix_fallocate(file_.number(), 0, static_cast<off_t>(size.count))) {
    errno = error;
    fail("cannot take {} of swap space in {}: {}. Lower --swap-space, or free some of that disk.",
         to_string(size), folder_, last_system_error());
  }
}

void PageMover::make(std::span<const PageMove> moves) {
  uint64_t swapped_bytes = 0;
  for (const PageMove& move : moves) {
    if (move.kind != PageMove::Kind::copy) {
      swap(move);
      // A cgroup cannot reclaim dirty pages, and may kill instead.
      if ((swapped_bytes += slot_bytes_) >= WriteBehind::window.count) {
        write_out_and_drop(file_.number());
        swapped_bytes = 0;
      }
      continue;
    }
    for (const CacheStrip& strip : strips_) {
      if (strip.pool != move.pool || move.from == move.to) continue;
      std::copy_n(strip.page(move.from), strip.page_bytes, strip.page(move.to));
    }
  }
  if (swapped_bytes > 0) write_out_and_drop(file_.number());
}

void PageMover::swap(const PageMove& move) {
  const bool stores = move.kind == PageMove::Kind::store;
  uint64_t offset = (stores ? move.to : move.from) * slot_bytes_;
  for (const CacheStrip& strip : strips_) {
    if (strip.pool != move.pool) continue;
    const std::span page(strip.page(stores ? move.from : move.to), strip.page_bytes);
    if (!(stores ? write_at(file_.number(), offset, page)
                 : read_at(file_.number(), offset, page))) {
      fail("cannot use the swap file in {}: {}. Check that disk, or leave out --swap-space.",
           folder_, last_system_error());
    }
    offset += page.size();
  }
}

}  // namespace caravan
