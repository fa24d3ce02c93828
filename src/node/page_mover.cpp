#include "node/page_mover.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "node/disk_room.h"
#include "os/disk.h"
#include "os/files.h"

namespace caravan {
namespace {

// An error travels between nodes as text, so each that is about the file has these words.
constexpr std::string_view swap_space_words = "swap space";

}  // namespace

bool is_swap_failure(const Error& error) {
  return error.kind() == ErrorKind::bad_input &&
         std::string_view(error.what()).find(swap_space_words) != std::string_view::npos;
}

PageMover::PageMover(const Assignment& assignment, PageStore& pages, const NodeOptions& options)
    : pages_(pages), folder_(options.cache_folder) {
  for (uint32_t pool = 0; pool < assignment.program->windows.size(); ++pool) {
    slot_bytes_ = std::max(slot_bytes_, pages.page_bytes(pool).count);
  }
  const uint32_t swap_pages = assignment.capacity.swap_pages;
  if (swap_pages == 0 || slot_bytes_ == 0) return;
  open_swap_file({swap_pages * slot_bytes_}, options);
}

void PageMover::open_swap_file(Bytes size, const NodeOptions& options) {
  if (folder_.empty()) {
    fail("--swap-space needs a cache folder on each node. Set CARAVAN_CACHE, or leave it out.");
  }
  require_disk_room(swap_space_words, size, options);
  if (!make_folders(folder_)) fail_to_swap();
  std::string path = folder_ + "/swap-XXXXXX";
  file_ = Descriptor(::mkostemp(path.data(), O_CLOEXEC));
  if (!file_) fail_to_swap();
  ::unlink(path.c_str());
  if (lives_in_memory(file_.number())) {
    fail(
        "{} lies in memory, so swapping to it would free none. Set CARAVAN_CACHE to a folder on a "
        "disk, or leave out --swap-space.",
        folder_);
  }
  if (const int error = ::posix_fallocate(file_.number(), 0, static_cast<off_t>(size.count))) {
    errno = error;
    fail("cannot take {} of {} in {}: {}. Lower --swap-space, or free some of that disk.",
         to_string(size), swap_space_words, folder_, last_system_error());
  }
}

void PageMover::make(std::span<const PageMove> moves) {
  uint64_t dirty_bytes = 0;
  const auto write_out = [&] {
    if (std::exchange(dirty_bytes, 0) > 0 && !write_out_and_drop(file_.number())) fail_to_swap();
  };
  for (const PageMove& move : moves) {
    if (move.kind != PageMove::Kind::copy) {
      swap(move);
      // A cgroup cannot reclaim dirty pages, and may kill instead.
      if ((dirty_bytes += slot_bytes_) >= WriteBehind::window.count) write_out();
    } else if (move.from != move.to) {
      pages_.copy_page(move.pool, move.from, move.to);
    }
  }
  write_out();
}

void PageMover::swap(const PageMove& move) {
  if (move.kind == PageMove::Kind::store) {
    uint64_t offset = move.to * slot_bytes_;
    pages_.read_page(move.pool, move.from, [&](std::span<const std::byte> part) {
      if (!write_at(file_.number(), offset, part)) fail_to_swap();
      offset += part.size();
    });
  } else {
    uint64_t offset = move.from * slot_bytes_;
    pages_.write_page(move.pool, move.to, [&](std::span<std::byte> part) {
      if (!read_at(file_.number(), offset, part)) fail_to_swap();
      offset += part.size();
    });
  }
}

void PageMover::fail_to_swap() const {
  fail("cannot use the {} in {}: {}. Check that disk, or leave out --swap-space.", swap_space_words,
       folder_, last_system_error());
}

}  // namespace caravan
