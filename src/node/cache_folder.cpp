#include "node/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/checked.h"
#include "os/disk.h"
#include "os/files.h"
#include "os/resources.h"

namespace caravan {
namespace {

// Bounds the memory of the list; the folder is read again when it runs out.
constexpr size_t most_listed = 8192;
// A file from further in the future was written before the clock was set back, as on a board
// without a battery, and counts as the oldest.
constexpr int64_t longest_job_ns = int64_t{3600} * 1'000'000'000;

int64_t modified_ns(const struct stat& status) {
  // File systems can store times that nanoseconds cannot count.
  const int64_t seconds = std::clamp<int64_t>(status.st_mtim.tv_sec, 0, 9'000'000'000);
  return seconds * 1'000'000'000 + status.st_mtim.tv_nsec;
}

bool is_hash_name(std::string_view name) {
  return name.size() == 32 && name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

CacheFolder::CacheFolder(std::string path, std::optional<Bytes> limit)
    : path_(std::move(path)), wanted_limit_(limit) {
  if (make_folders(path_)) {
    folder_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }
  if (folder_) {
    ledger_ = Descriptor(
        ::openat(folder_.number(), "ledger", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
  }
  // The time as this file system would write it, however coarse or far from ours that is.
  struct stat status {};
  if (!ledger_ || ::futimens(ledger_.number(), nullptr) != 0 ||
      ::fstat(ledger_.number(), &status) != 0) {
    fault_ = last_system_error();
    return;
  }
  opened_ns_ = modified_ns(status);
  disk_block_ = std::clamp<uint64_t>(status.st_blksize, 512, 65536);
}

bool CacheFolder::is_in_memory() const { return lives_in_memory(folder_.number()); }

Descriptor CacheFolder::open(const std::string& name) const {
  Descriptor file(
      ::openat(folder_.number(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file) ::futimens(file.number(), nullptr);
  return file;
}

// A file system without locks gives every process its turn at once.
CacheFolder::Turn::Turn(const CacheFolder& folder)
    : lock_(folder.ledger_.number()),
      is_ours_(::flock(lock_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {}

CacheFolder::Turn::~Turn() {
  if (is_ours_) ::flock(lock_, LOCK_UN);
}

uint64_t CacheFolder::on_disk(uint64_t size) const { return round_up(size, disk_block_); }

std::optional<CacheFolder::Entry> CacheFolder::look_at(const std::string& name,
                                                       uint64_t& size) const {
  struct stat status {};
  size = 0;
  if (::fstatat(folder_.number(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
  size = on_disk(status.st_size);
  const int64_t used_ns = modified_ns(status);
  return Entry{used_ns > opened_ns_ + longest_job_ns ? 0 : used_ns, name};
}

CacheFolder::Usage CacheFolder::measure() {
  used_ = 0;
  oldest_.clear();
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(path_.c_str()), ::closedir);
  while (const dirent* found = listing ? ::readdir(listing.get()) : nullptr) {
    uint64_t size = 0;
    std::optional<Entry> entry =
        is_hash_name(found->d_name) ? look_at(found->d_name, size) : std::nullopt;
    if (!entry) continue;
    used_ += size;
    oldest_.push_back(std::move(*entry));
    std::ranges::push_heap(oldest_);
    if (oldest_.size() > most_listed) {
      std::ranges::pop_heap(oldest_);
      oldest_.pop_back();
    }
  }
  std::ranges::sort(oldest_, std::greater());
  limit_ = (room_on_disk(folder_.number()).free.count + used_) / 2;
  if (is_in_memory()) limit_ = std::min(limit_, (usable_memory().count + used_) / 8);
  if (wanted_limit_) limit_ = wanted_limit_->count;
  return {{used_}, {limit_}};
}

void CacheFolder::take_stock(const Turn& /*turn*/) {
  measure();
  while (used_ > limit_ && delete_oldest(true)) {
  }
  publish_usage();
}

bool CacheFolder::delete_oldest(bool even_if_in_use) {
  while (true) {
    if (oldest_.empty()) measure();
    if (oldest_.empty() || (oldest_.back().used_ns >= opened_ns_ && !even_if_in_use)) return false;
    const Entry listed = std::move(oldest_.back());
    oldest_.pop_back();
    uint64_t size = 0;
    if (look_at(listed.name, size) != listed) continue;
    if (::unlinkat(folder_.number(), listed.name.c_str(), 0) != 0) return false;
    used_ -= std::min(used_, size);
    return true;
  }
}

bool CacheFolder::lacks_room(uint64_t size) const {
  return used_ + size > limit_ || room_on_disk(folder_.number()).spare.count < size;
}

void CacheFolder::publish_usage() const {
  // If this fails, others sharing the folder count only what they see, until they next take stock.
  [[maybe_unused]] const ssize_t written = ::pwrite(ledger_.number(), &used_, sizeof used_, 0);
}

Descriptor CacheFolder::replace(const Turn& /*turn*/, const std::string& name, Bytes size) {
  if (uint64_t shared = 0; ::pread(ledger_.number(), &shared, sizeof shared, 0) == sizeof shared) {
    used_ = shared;
  }
  const uint64_t new_size = on_disk(size.count);
  uint64_t old_size = 0;
  bool has_room = new_size <= limit_;
  while (has_room) {
    look_at(name, old_size);
    if (!lacks_room(new_size - std::min(new_size, old_size))) break;
    has_room = delete_oldest(false);
  }
  Descriptor file;
  if (has_room) {
    // Whoever is reading the old one can finish.
    ::unlinkat(folder_.number(), name.c_str(), 0);
    file = Descriptor(
        ::openat(folder_.number(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    used_ = used_ - std::min(used_, old_size) + (file ? new_size : 0);
  }
  publish_usage();
  return file;
}

}  // namespace caravan
