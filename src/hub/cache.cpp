#include "hub/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/error.h"
#include "base/utf8.h"
#include "hub/spelling.h"
#include "os/files.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

namespace fs = std::filesystem;

/// Longer than the holder of a lock needs to give up on a silent server.
constexpr int lock_patience_in_timeouts = 12;
constexpr std::chrono::milliseconds lock_poll_interval{50};

std::string cache_folder_name(std::string repository) {
  return "models--" + repository.replace(repository.find('/'), 1, "--");
}

void make_cache_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    fail("cannot create {}: {}. Set HF_HOME to a folder that you can write to.", folder.string(),
         error.message());
  }
}

void save_cache_text(const fs::path& path, std::string_view text) {
  make_cache_folder(path.parent_path());
  OutputFile file(path);
  file.append(std::as_bytes(std::span(text)));
  file.commit();
}

/// Empty if somebody else holds the lock. huggingface_hub uses `flock` too.
Descriptor try_to_lock(const fs::path& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) fail_to_write(path);
  if (::flock(file.number(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return {};
    fail("cannot lock {}: {}. Set HF_HOME to a folder on another file system.", path.string(),
         last_system_error());
  }
  // The last holder may have deleted the file since we opened it.
  struct stat status {};
  if (::fstat(file.number(), &status) == 0 && status.st_nlink == 0) return {};
  return file;
}

}  // namespace

uint64_t size_or_zero(const fs::path& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

bool is_cached_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

CachedRepository::CachedRepository(const HubSettings& settings, const HubName& name)
    : folder_(settings.cache / cache_folder_name(name.repository)),
      locks_(settings.cache / ".locks" / folder_.filename()),
      revision_(name.revision),
      lock_patience_(settings.timeout * lock_patience_in_timeouts) {}

std::optional<std::string> CachedRepository::saved_commit() const {
  if (is_git_hash(revision_)) return revision_;
  try {
    const std::string text = open_file(folder_ / "refs" / revision_)->read_text(kibibytes(1));
    std::string commit(without_outer_space(text));
    if (is_git_hash(commit)) return commit;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Listing> CachedRepository::saved_listing(const std::string& commit) const {
  try {
    const auto file = open_file(folder_ / "trees" / (commit + ".json"));
    return parse_saved_listing(file->read_text(max_listing_size), file->name());
  } catch (const Error&) {
    return std::nullopt;
  }
}

Listing CachedRepository::files_present(const std::string& commit) const {
  const fs::path root = snapshot(commit);
  Listing files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, error), end; entry != end;
       entry.increment(error)) {
    if (is_cached_file(*entry)) files.push_back({.path = entry->path().lexically_relative(root)});
  }
  return files;
}

void CachedRepository::save_commit(const std::string& commit) {
  if (saved_commit() != commit) save_cache_text(folder_ / "refs" / revision_, commit);
}

void CachedRepository::save_listing(const std::string& commit, const Listing& listing) {
  // huggingface_hub calls a repository without this folder corrupt.
  make_cache_folder(folder_ / "snapshots");
  save_cache_text(folder_ / "trees" / (commit + ".json"), format_saved_listing(listing));
}

fs::path CachedRepository::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

fs::path CachedRepository::blob(const RepositoryFile& file) const {
  return folder_ / "blobs" / file.content_hash();
}

fs::path CachedRepository::partial_blob(const RepositoryFile& file) const {
  return blob(file) += ".incomplete";
}

void CachedRepository::require_space(const std::string& commit, const Listing& files) {
  Bytes needed;
  for (const RepositoryFile& file : files) {
    if (is_cached_file(snapshot(commit) / file.path) || is_cached_file(blob(file))) continue;
    needed += Bytes{file.size.count - std::min(file.size.count, size_or_zero(partial_blob(file)))};
  }
  make_cache_folder(folder_ / "blobs");
  std::error_code error;
  const fs::space_info disk = fs::space(folder_ / "blobs", error);
  // Some network file systems report no size at all.
  if (!error && disk.capacity > 0 && disk.available < needed.count) {
    fail(
        "the download needs {} in {}, but only {} is free. Free some space, or set HF_HOME to a "
        "folder on a larger disk.",
        to_string(needed), folder_.string(), to_string(Bytes{disk.available}));
  }
}

Descriptor CachedRepository::lock(const RepositoryFile& file, const PullProgress& progress) {
  make_cache_folder(locks_);
  const fs::path path = locks_ / (file.content_hash() + ".lock");
  Bytes last_size;
  auto last_change = std::chrono::steady_clock::now();
  while (true) {
    if (Descriptor held = try_to_lock(path)) return held;
    const auto now = std::chrono::steady_clock::now();
    if (const Bytes size = partial_size(file); size != last_size) {
      last_size = size;
      last_change = now;
      progress(file.path, std::min(size, file.size), file.size);
    }
    if (now - last_change > lock_patience_) {
      fail(
          "another program holds {}, but has added nothing to {} for {:.0f} s. End it, and try "
          "again.",
          path.string(), printable(file.path, 200), lock_patience_.count());
    }
    std::this_thread::sleep_for(lock_poll_interval);
    throw_if_interrupted();
  }
}

void CachedRepository::require_no_download() {
  std::error_code error;
  for (fs::directory_iterator entry(locks_, error), end; entry != end; entry.increment(error)) {
    if (try_to_lock(*entry)) continue;
    fail("another program is downloading into {}. End it, and try again.", folder_.string());
  }
}

void CachedRepository::link(const std::string& commit, const RepositoryFile& file) {
  const fs::path path = snapshot(commit) / file.path;
  make_cache_folder(path.parent_path());
  ::unlink(path.c_str());
  const fs::path target = blob(file).lexically_relative(path.parent_path());
  if (::symlink(target.c_str(), path.c_str()) == 0) return;
  // FAT and exFAT have no links. There, huggingface_hub also moves the blob.
  const bool links_unsupported = errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS;
  if (!links_unsupported || ::rename(blob(file).c_str(), path.c_str()) != 0) fail_to_write(path);
}

/// huggingface_hub puts a random word between the hash and ".incomplete".
Bytes CachedRepository::partial_size(const RepositoryFile& file) const {
  Bytes size;
  std::error_code error;
  for (fs::directory_iterator entry(folder_ / "blobs", error), end; entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(file.content_hash())) {
      size += Bytes{size_or_zero(*entry)};
    }
  }
  return size;
}

}  // namespace caravan
