#include "node/page_mover.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>

#include "backend/vulkan/vulkan_backend.h"
#include "base/error.h"
#include "os/disk.h"
#include "os/files.h"

namespace caravan {

PageMover::PageMover(const Assignment& assignment, std::vector<CacheStrip> strips,
                     VulkanBackend* gpu, const NodeOptions& options)
    : strips_(std::move(strips)), gpu_(gpu), folder_(options.cache_folder) {
  std::map<uint32_t, uint64_t> page_bytes;
  for (const CacheStrip& strip : strips_) {
    slot_bytes_ = std::max(slot_bytes_, page_bytes[strip.pool] += strip.page_bytes);
  }
  for (uint32_t pool = 0; gpu_ != nullptr && pool < assignment.program->windows.size(); ++pool) {
    slot_bytes_ = std::max(slot_bytes_, gpu_->page_bytes(pool).count);
  }
  const uint32_t swap_pages = assignment.capacity.swap_pages;
  if (swap_pages == 0 || slot_bytes_ == 0) return;
  open_swap_file({swap_pages * slot_bytes_}, options);
  if (gpu_ != nullptr) gpu_page_.resize(slot_bytes_);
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
    if (move.from == move.to) continue;
    if (gpu_ != nullptr) gpu_->copy_page(move.pool, move.from, move.to);
    for (const CacheStrip& strip : strips_) {
      if (strip.pool != move.pool) continue;
      std::copy_n(strip.page(move.from), strip.page_bytes, strip.page(move.to));
    }
  }
  if (swapped_bytes > 0) write_out_and_drop(file_.number());
}

void PageMover::swap(const PageMove& move) {
  const bool stores = move.kind == PageMove::Kind::store;
  uint64_t offset = (stores ? move.to : move.from) * slot_bytes_;
  const uint32_t page = stores ? move.from : move.to;
  if (gpu_ != nullptr) {
    const auto bytes = std::span(gpu_page_).first(gpu_->page_bytes(move.pool).count);
    if (bytes.empty()) return;
    if (stores) gpu_->read_page(move.pool, page, bytes);
    transfer(stores, offset, bytes);
    if (!stores) gpu_->write_page(move.pool, page, bytes);
  }
  for (const CacheStrip& strip : strips_) {
    if (strip.pool != move.pool) continue;
    transfer(stores, offset, {strip.page(page), strip.page_bytes});
    offset += strip.page_bytes;
  }
}

void PageMover::transfer(bool stores, uint64_t offset, std::span<std::byte> bytes) {
  if (stores ? write_at(file_.number(), offset, bytes) : read_at(file_.number(), offset, bytes)) {
    return;
  }
  fail("cannot use the swap file in {}: {}. Check that disk, or leave out --swap-space.", folder_,
       last_system_error());
}

}  // namespace caravan
