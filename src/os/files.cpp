#include "os/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/error.h"
#include "base/utf8.h"
#include "os/disk.h"
#include "os/interrupt.h"
#include "os/resources.h"

namespace caravan {
namespace {

[[noreturn]] void fail_to_open(const std::string& path) {
  const int cause = errno;
  const std::string words = last_system_error();
  std::error_code is_no_link;
  const std::string target = std::filesystem::read_symlink(path, is_no_link);
  if (cause == ENOENT && !is_no_link) {
    fail("{} is a link to {}, which is missing. Copy the file itself, as `cp -L` does.", path,
         printable(target, 1024));
  }
  fail("cannot open {}: {}. {}", path, words,
       cause == EMFILE   ? "Raise the limit with `ulimit -n`."
       : cause == EACCES ? "Check its permissions."
                         : "Check the path.");
}

Descriptor open_for_reading(const std::string& path, int flags) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
  throw_if_interrupted();
  if (!file) fail_to_open(path);
  return file;
}

bool is_broken_link(const std::filesystem::directory_entry& entry) {
  std::error_code error;
  return entry.is_symlink(error) && !entry.exists(error);
}

// Renaming over a link would replace the link, and leave the file that was meant as it was.
std::string path_behind_links(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_symlink(path, error)) return path;
  const std::string target = std::filesystem::canonical(path, error);
  return error ? path : target;
}

class DiskFile final : public ByteSource {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit DiskFile(const std::string& path)
      : path_(path), file_(open_for_reading(path, O_NONBLOCK)) {
    struct stat status {};
    if (::fstat(file_.number(), &status) != 0 || !S_ISREG(status.st_mode)) {
      fail("{} is not a regular file. Give the path of one.", path);
    }
    size_ = static_cast<uint64_t>(status.st_size);
    modified_ = status.st_mtim;
  }

  const std::string& name() const override { return path_; }
  uint64_t size() const override { return size_; }

 private:
  void read_within(uint64_t offset, std::span<std::byte> out) const override {
    if (!read_at(file_.number(), offset, out)) {
      if (errno == ENODATA)
        fail("{} shrank while it was in use. Copy it again, then retry.", path_);
      fail("cannot read {}: {}. Check the disk.", path_, last_system_error());
    }
    if (memory_is_short_after(out.size())) drop_file_pages(file_.number(), offset, out.size());
  }

  // Pages that cannot all stay cached only push out those of programs. Small reads are of headers
  // and of embedding rows, which come again and must not allocate.
  bool memory_is_short_after(uint64_t read) const {
    constexpr uint64_t between_looks = mebibytes(32).count;
    if (read < kibibytes(128).count) return false;
    const uint64_t before = bulk_read_.fetch_add(read);
    if (size_ > between_looks && before % between_looks < read) {
      memory_is_short_ = usable_memory().count < size_;
    }
    return memory_is_short_;
  }

  // A model is read for as long as it runs, and rows of another would give nonsense. The system
  // sets the time before it writes, so asking after a read misses nothing. The time of the last
  // change of status would not do: renaming or deleting the file moves it, and is harmless.
  void require_unchanged() const override {
    struct stat status {};
    if (::fstat(file_.number(), &status) != 0) return;
    if (status.st_mtim.tv_sec != modified_.tv_sec || status.st_mtim.tv_nsec != modified_.tv_nsec) {
      fail("{} changed while it was in use. Start again once it is complete.", path_);
    }
  }

  std::string path_;
  Descriptor file_;
  uint64_t size_ = 0;
  timespec modified_{};
  mutable std::atomic<uint64_t> bulk_read_ = 0;
  mutable std::atomic<bool> memory_is_short_ = false;
};

class DiskFolder final : public Folder {
 public:
  explicit DiskFolder(std::string path) : path_(std::move(path)) {}

  const std::string& name() const override { return path_; }

  std::vector<std::string> list() const override {
    std::vector<std::string> names;
    std::error_code error;
    const std::filesystem::directory_iterator entries(path_, error);
    if (error) fail("cannot list {}: {}. Check the path.", path_, error.message());
    for (const auto& entry : entries) {
      if (entry.is_regular_file(error) || is_broken_link(entry)) {
        names.push_back(entry.path().filename());
      }
    }
    std::ranges::sort(names);
    return names;
  }

  std::shared_ptr<const ByteSource> find(std::string_view file) const override {
    const std::filesystem::path relative(file);
    if (relative.is_absolute() ||
        std::find(relative.begin(), relative.end(), "..") != relative.end()) {
      fail("the model in {} names the file \"{}\", which is outside its folder. Download it again.",
           path_, printable(file));
    }
    const std::filesystem::path path = path_ == "." ? relative : path_ / relative;
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::symlink_status(path, error);
    return std::filesystem::exists(status) ? open_file(path) : nullptr;
  }

 private:
  std::string path_;
};

}  // namespace

std::string last_system_error() { return std::generic_category().message(errno); }

void fail_to_write(const std::string& name) {
  if (errno == EPIPE || errno == EBADF) fail("cannot write {}: it was closed.", name);
  const bool full = errno == ENOSPC || errno == EDQUOT;
  fail("cannot write {}: {}. {}", name, last_system_error(),
       full ? "Free some space." : "Check the path and its permissions.");
}

std::shared_ptr<const ByteSource> open_file(const std::string& path) {
  return std::make_shared<DiskFile>(path);
}

std::shared_ptr<const Folder> open_folder(const std::string& path) {
  return std::make_shared<DiskFolder>(path);
}

std::string read_file(const std::string& path, Bytes limit) {
  const Descriptor file = open_for_reading(path, 0);
  std::string content;
  std::array<char, 16384> chunk{};
  while (true) {
    const ssize_t count = ::read(file.number(), chunk.data(), chunk.size());
    throw_if_interrupted();
    if (count == 0) return content;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("cannot read {}: {}. Check the path.", path, last_system_error());
    content.append(chunk.data(), static_cast<size_t>(count));
    if (content.size() > limit.count) {
      fail("{} holds more than the limit of {}. Shorten it.", path, to_string(limit));
    }
  }
}

void write_all(int descriptor, std::span<const std::byte> data, const std::string& name) {
  while (!data.empty()) {
    const ssize_t count = ::write(descriptor, data.data(), data.size());
    if (count < 0 && errno != EINTR) fail_to_write(name);
    if (count > 0) data = data.subspan(static_cast<size_t>(count));
    if (!data.empty()) throw_if_interrupted();
  }
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  path_ = path_behind_links(path_);

  // Renaming over a device or a pipe would destroy it.
  struct stat status {};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    fail("cannot write {}: it is not a regular file. Choose another name.", path_);
  }
  // What was private stays so.
  const mode_t mode = exists ? status.st_mode & 0666 : 0666;
  // In a container, a process that was killed and left its part may have had the same number.
  for (int64_t number = ::getpid(); !file_; ++number) {
    partial_path_ = fmt::format("{}.{}.partial", path_, number);
    file_ =
        Descriptor(::open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_ && errno != EEXIST) fail_to_write(path_);
  }
}

OutputFile::~OutputFile() {
  if (file_) ::unlink(partial_path_.c_str());
}

void OutputFile::append(std::span<const std::byte> data) { write_all(file_.number(), data, path_); }

void OutputFile::rewrite_start(std::span<const std::byte> data) {
  ::lseek(file_.number(), 0, SEEK_SET);
  append(data);
  ::lseek(file_.number(), 0, SEEK_END);
}

void OutputFile::commit() {
  if (::fsync(file_.number()) != 0 || ::rename(partial_path_.c_str(), path_.c_str()) != 0) {
    fail_to_write(path_);
  }
  file_ = {};
}

}  // namespace caravan
