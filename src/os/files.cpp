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

Descriptor open_for_reading(const std::string& path, int flags) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
  throw_if_interrupted();
  if (!file) fail("cannot open {}: {}. Check the path.", path, last_system_error());
  return file;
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
  }

  const std::string& name() const override { return path_; }
  uint64_t size() const override { return size_; }

 private:
  void read_within(uint64_t offset, std::span<std::byte> out) const override {
    copy_out(offset, out);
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

  void copy_out(uint64_t offset, std::span<std::byte> out) const {
    while (!out.empty()) {
      const ssize_t count =
          ::pread(file_.number(), out.data(), out.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail("cannot read {}: {}. Check the disk.", path_, last_system_error());
      if (count == 0) fail("{} shrank while it was in use. Copy it again, then retry.", path_);
      offset += static_cast<uint64_t>(count);
      out = out.subspan(static_cast<size_t>(count));
    }
  }

  std::string path_;
  Descriptor file_;
  uint64_t size_ = 0;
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
      if (entry.is_regular_file(error)) names.push_back(entry.path().filename());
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
    return std::filesystem::exists(path, error) ? open_file(path) : nullptr;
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

OutputFile::OutputFile(std::string path)
    : path_(std::move(path)), partial_path_(fmt::format("{}.{}.partial", path_, ::getpid())) {
  // Renaming over a device or a pipe would destroy it.
  struct stat status {};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    fail("cannot write {}: it is not a regular file. Choose another name.", path_);
  }
  // What was private stays so.
  const mode_t mode = exists ? status.st_mode & 0666 : 0666;
  file_ = Descriptor(::open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file_) fail_to_write(path_);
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
