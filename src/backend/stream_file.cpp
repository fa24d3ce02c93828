#include "backend/stream_file.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "os/disk.h"
#include "os/files.h"

namespace caravan {

StreamFile::StreamFile(const std::string& folder, Bytes size)
    : folder_(folder.empty() ? "/var/tmp" : folder) {
  std::string path = folder_ + "/streamed-XXXXXX";
  if (make_folders(folder_)) file_ = Descriptor(::mkostemp(path.data(), O_CLOEXEC));
  if (file_) {
    direct_ = Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC));
    ::unlink(path.c_str());
  }
  if (file_ && lives_in_memory(file_.number())) {
    fail(
        "cannot stream weights from {}: it is in memory. Name a folder on a disk with --cache-dir.",
        folder_);
  }
  if (!file_ ||
      (::fallocate(file_.number(), 0, 0, static_cast<off_t>(size.count)) != 0 &&
       (errno != EOPNOTSUPP || ::ftruncate(file_.number(), static_cast<off_t>(size.count)) != 0))) {
    fail("cannot put {} of streamed weights in {}: {}. Name another folder with --cache-dir.",
         to_string(size), folder_, last_system_error());
  }
}

void StreamFile::write(uint64_t offset, std::span<const std::byte> data) {
  std::unique_lock lock(writing_);
  if (!write_at(file_.number(), offset, data)) fail_to_write("streamed weights in " + folder_);
  dirty_bytes_ += data.size();
  lock.unlock();
  errno = write_out(WriteBehind::window.count);
  if (errno != 0) fail_to_write("streamed weights in " + folder_);
}

// The system reports a lost write once, and then reads its place as zeros.
int StreamFile::write_out(uint64_t least_bytes) const {
  const std::lock_guard lock(writing_);
  if (dirty_bytes_ >= least_bytes) {
    dirty_bytes_ = 0;
    if (!write_out_and_drop(file_.number())) write_error_ = errno;
  }
  return write_error_;
}

void StreamFile::read(uint64_t offset, std::span<std::byte> out) const {
  if (const int error = write_out(1)) fail_to_read(error);
  if (!read_at(file_.number(), offset, out)) fail_to_read(errno);
}

int StreamFile::read_sectors(uint64_t offset, std::span<std::byte> out) const {
  if (const int error = write_out(1)) return error;
  if (direct_ && read_at(direct_.number(), offset, out)) return 0;
  if (!read_at(file_.number(), offset, out)) return errno;
  drop_file_pages(file_.number(), offset, out.size());
  return 0;
}

void StreamFile::fail_to_read(int error) const {
  errno = error;
  fail("cannot read streamed weights from {}: {}. Check the disk.", folder_,
       error == ENODATA ? "their file has shrunk" : last_system_error());
}

}  // namespace caravan
