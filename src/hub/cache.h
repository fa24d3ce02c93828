#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "hub/hub.h"
#include "hub/listing.h"
#include "hub/settings.h"
#include "os/descriptor.h"

namespace caravan {

/// One repository's folder in huggingface_hub's cache:
///
///     refs/REVISION            the commit that it stood for when last asked
///     trees/COMMIT.json        the listing
///     blobs/HASH               a file's content; HASH.incomplete until it is verified
///     snapshots/COMMIT/PATH    a link to a blob
///
/// The const functions write nothing, so a complete cache may be read-only.
class CachedRepository {
 public:
  CachedRepository(const HubSettings& settings, const HubName& name);

  // What is missing or unreadable counts as not cached.
  std::optional<std::string> saved_commit() const;
  std::optional<Listing> saved_listing(const std::string& commit) const;
  /// The paths in a snapshot, without sizes or hashes.
  Listing files_present(const std::string& commit) const;

  void save_commit(const std::string& commit);
  void save_listing(const std::string& commit, const Listing& listing);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path snapshot(const std::string& commit) const;
  std::filesystem::path blob(const RepositoryFile& file) const;
  std::filesystem::path partial_blob(const RepositoryFile& file) const;

  /// Fails unless the disk has room for what is missing of `files`.
  void require_space(const std::string& commit, const Listing& files);
  /// Keeps others from downloading `file` until the result is dropped. Waits for one who is at it,
  /// reporting their progress, and fails if they make none.
  Descriptor lock(const RepositoryFile& file, const PullProgress& progress);
  /// Fails if another program holds one of those locks.
  void require_no_download();
  /// Puts a blob into a snapshot.
  void link(const std::string& commit, const RepositoryFile& file);

 private:
  Bytes partial_size(const RepositoryFile& file) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
  std::string revision_;
  HubSeconds lock_patience_;
};

// These follow links, and throw nothing.
bool is_cached_file(const std::filesystem::path& path);
uint64_t size_or_zero(const std::filesystem::path& path);

/// What `pull_model` returns, but fails where that would ask the hub.
std::string find_cached_model(HubSettings settings, const HubName& name);

}  // namespace caravan
