#include "hub/partial_file.h"

#include <fcntl.h>

#include "os/files.h"

namespace caravan {

PartialFile::PartialFile(std::filesystem::path path, const RepositoryFile& file,
                         const PullProgress& progress)
    : path_(std::move(path)),
      listed_(file),
      progress_(progress),
      file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)),
      check_(file) {
  if (!file_) fail_to_write(path_);
  const auto earlier = open_file(path_);
  if (earlier->size() == 0 || earlier->size() > file.size.count) {
    clear();
  } else {
    check_.add(*earlier, progress_);
  }
}

void PartialFile::append(std::span<const std::byte> data) {
  write_all(file_.number(), data, path_);
  check_.add(data);
  progress_(listed_.path, size(), listed_.size);
}

void PartialFile::clear() {
  if (::ftruncate(file_.number(), 0) != 0) fail_to_write(path_);
  check_ = ContentCheck(listed_);
  progress_(listed_.path, size(), listed_.size);
}

bool PartialFile::finish_as(const std::filesystem::path& final_path) {
  if (!check_.finish()) {
    clear();
    return false;
  }
  if (::fsync(file_.number()) != 0 || ::rename(path_.c_str(), final_path.c_str()) != 0) {
    fail_to_write(final_path);
  }
  return true;
}

}  // namespace caravan
