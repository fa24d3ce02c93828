#include "os/disk.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <cerrno>

namespace caravan {
namespace {

template <class Byte, class Transfer>
bool transfer_all(uint64_t offset, std::span<Byte> bytes, const Transfer& transfer) {
  while (!bytes.empty()) {
    errno = ENODATA;
    const ssize_t count = transfer(bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    offset += static_cast<uint64_t>(count);
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
  return true;
}

}  // namespace

bool make_folders(const std::string& path) {
  if (::mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return true;
  const size_t slash = path.rfind('/');
  if (errno != ENOENT || slash == std::string::npos || slash == 0) return false;
  return make_folders(path.substr(0, slash)) &&
         (::mkdir(path.c_str(), 0777) == 0 || errno == EEXIST);
}

bool lives_in_memory(int descriptor) {
  struct statfs disk {};
  if (::fstatfs(descriptor, &disk) != 0) return false;
  const auto type = static_cast<uint32_t>(disk.f_type);
  return type == TMPFS_MAGIC || type == RAMFS_MAGIC;
}

DiskRoom room_on_disk(int descriptor) {
  struct statfs disk {};
  if (::fstatfs(descriptor, &disk) != 0) return {};
  // The counts are in fragments, which FUSE and NFS may make smaller than `f_bsize`.
  const auto unit = static_cast<uint64_t>(disk.f_frsize);
  const uint64_t free = disk.f_bavail * unit;
  const uint64_t reserve = std::min<uint64_t>(mebibytes(256).count, disk.f_blocks * unit / 20);
  return {{free}, {free - std::min(free, reserve)}};
}

bool read_at(int descriptor, uint64_t offset, std::span<std::byte> out) {
  return transfer_all(offset, out, [descriptor](std::byte* to, size_t size, off_t at) {
    return ::pread(descriptor, to, size, at);
  });
}

bool write_at(int descriptor, uint64_t offset, std::span<const std::byte> data) {
  return transfer_all(offset, data, [descriptor](const std::byte* from, size_t size, off_t at) {
    return ::pwrite(descriptor, from, size, at);
  });
}

void drop_file_pages(int descriptor, uint64_t offset, uint64_t length) {
  ::posix_fadvise(descriptor, static_cast<off_t>(offset), static_cast<off_t>(length),
                  POSIX_FADV_DONTNEED);
}

bool write_out_and_drop(int descriptor) {
  constexpr unsigned all =
      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
  // Other errors say only that this system has no such call.
  const bool lost = ::sync_file_range(descriptor, 0, 0, all) != 0 &&
                    (errno == EIO || errno == ENOSPC || errno == EDQUOT);
  drop_file_pages(descriptor);
  return !lost;
}

void WriteBehind::add(Descriptor file, Bytes size) {
  constexpr size_t most_open = 64;
  ::sync_file_range(file.number(), 0, 0, SYNC_FILE_RANGE_WRITE);
  files_.emplace_back(std::move(file), size);
  dirty_ += size.count;
  for (; dirty_ > window.count || files_.size() > most_open; files_.pop_front()) {
    write_out_and_drop(files_.front().first.number());
    dirty_ -= files_.front().second.count;
  }
}

}  // namespace caravan
