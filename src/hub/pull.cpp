#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "hub/cache.h"
#include "hub/hub.h"
#include "hub/remote.h"
#include "hub/selection.h"
#include "os/files.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

/// One call of `pull_model`.
class Pull {
 public:
  Pull(const HubSettings& settings, const HubName& name, PullOptions options)
      : settings_(settings), name_(name), options_(std::move(options)), cache_(settings, name) {
    if (!options_.progress) options_.progress = [](std::string_view, Bytes, Bytes) {};
  }

  std::string run() {
    const std::optional<std::string> commit = cache_.saved_commit();
    if (commit && (settings_.offline || !options_.refresh)) {
      const std::optional<Listing> listing = cache_.saved_listing(*commit);
      const auto path = find_cached(*commit, listing ? *listing : cache_.files_present(*commit));
      // Without a listing only the hub knows whether some optional file is missing.
      if (path && (listing || !hub_is_available())) return *path;
    }
    if (settings_.offline) {
      fail(
          "{} is not complete in {}, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids downloads. "
          "Unset it.",
          name_.repository, settings_.cache.string());
    }
    return fetch_latest();
  }

 private:
  bool hub_is_available() const {
    return !settings_.offline && RemoteRepository(settings_, name_).available();
  }

  /// Has `provide` put the model's files into the snapshot, and returns the model's path.
  std::string gather(const std::string& commit, const Listing& listing,
                     FunctionRef<void(const Listing&)> provide) const {
    const std::filesystem::path snapshot = cache_.snapshot(commit);
    const Selection selection = select_files(listing, name_, options_.wanted);
    provide(selection.files);
    if (!selection.shard_index.empty()) {
      const auto shards = read_shard_names(*open_file(snapshot / selection.shard_index));
      provide(require_files(listing, shards, name_));
    }
    return selection.entry.empty() ? snapshot : snapshot / selection.entry;
  }

  std::optional<std::string> find_cached(const std::string& commit, const Listing& listing) const {
    bool complete = true;
    try {
      std::string path = gather(commit, listing, [&](const Listing& files) {
        complete &= std::ranges::all_of(files, [&](const RepositoryFile& file) {
          return is_cached_file(cache_.snapshot(commit) / file.path);
        });
      });
      if (complete) return path;
    } catch (const Error&) {
      throw_if_interrupted();  // Any other fault may be gone in the hub's latest revision.
    }
    return std::nullopt;
  }

  std::string fetch_latest() {
    RemoteRepository remote(settings_, name_);
    const std::string commit = remote.latest_commit();
    std::optional<Listing> listing = cache_.saved_listing(commit);
    if (!listing) {
      listing = remote.list(commit);
      cache_.save_listing(commit, *listing);
    }
    std::string path = gather(commit, *listing, [&](const Listing& files) {
      cache_.require_space(commit, files);
      for (const RepositoryFile& file : files) fetch(remote, commit, file);
    });
    // Last, so that the older revision stays in use if this one is never finished.
    cache_.save_commit(commit);
    return path;
  }

  void fetch(RemoteRepository& remote, const std::string& commit, const RepositoryFile& file) {
    const Descriptor lock = cache_.lock(file, options_.progress);
    const std::filesystem::path in_snapshot = cache_.snapshot(commit) / file.path;
    if (is_usable(in_snapshot, file)) return;
    if (is_cached_file(in_snapshot) || !is_usable(cache_.blob(file), file)) {
      PartialFile part(cache_.partial_blob(file), file, options_.progress);
      remote.download(commit, part, cache_.blob(file));
    }
    cache_.link(commit, file);
  }

  bool is_usable(const std::filesystem::path& path, const RepositoryFile& file) const {
    if (!is_cached_file(path)) return false;
    if (!options_.refresh) return true;
    const auto content = open_file(path);
    if (content->size() != file.size.count) return false;
    ContentCheck check(file);
    check.add(*content, options_.progress);
    return check.finish();
  }

  HubSettings settings_;
  HubName name_;
  PullOptions options_;
  CachedRepository cache_;
};

}  // namespace

std::string find_cached_model(HubSettings settings, const HubName& name) {
  settings.offline = true;
  return Pull(settings, name, {}).run();
}

std::string pull_model(const HubName& name, const PullOptions& options) {
  const auto environment = [](const char* variable) { return std::getenv(variable); };
  return Pull(read_hub_settings(environment), name, options).run();
}

}  // namespace caravan
