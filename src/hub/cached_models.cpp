#include "hub/cached_models.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/near_names.h"
#include "base/utf8.h"
#include "hub/cache.h"
#include "hub/selection.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

namespace fs = std::filesystem;

/// Follows no link to a folder, and skips what cannot be read.
template <class Iterator = fs::directory_iterator>
std::vector<fs::path> paths_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (Iterator entry(folder, fs::directory_options::skip_permission_denied, error), end;
       entry != end; entry.increment(error)) {
    paths.push_back(*entry);
  }
  std::ranges::sort(paths);
  return paths;
}

Bytes size_on_disk(const fs::path& folder) {
  Bytes size;
  for (const fs::path& path : paths_in<fs::recursive_directory_iterator>(folder)) {
    std::error_code error;
    if (!fs::is_symlink(path, error)) size += Bytes{size_or_zero(path)};
  }
  return size;
}

std::vector<HubName> cached_names(const HubSettings& settings) {
  constexpr std::string_view prefix = "models--";
  std::vector<HubName> names;
  for (const fs::path& folder : paths_in(settings.cache)) {
    std::string text = folder.filename();
    const size_t joint = text.find("--", prefix.size());
    if (!text.starts_with(prefix) || joint == std::string::npos) continue;
    const auto name = parse_hub_name("hf.co/" + text.replace(joint, 2, "/").substr(prefix.size()));
    if (name && name->tag.empty() && CachedRepository(settings, *name).folder() == folder) {
      names.push_back(*name);
    }
  }
  return names;
}

bool is_complete(const HubSettings& settings, const HubName& name) {
  try {
    find_cached_model(settings, name);
    return true;
  } catch (const Error&) {
    throw_if_interrupted();
    return false;
  }
}

CachedModel describe_cached(const HubSettings& settings, const HubName& name) {
  const CachedRepository cache(settings, name);
  CachedModel model{name.repository, cache.folder(), size_on_disk(cache.folder())};
  const std::optional<std::string> commit = cache.saved_commit();
  if (!commit) return model;
  const Listing files = cache.files_present(*commit);
  for (const std::string& path : gguf_models(files)) {
    const HubName one{name.repository, path};
    if (!is_complete(settings, one)) continue;
    CachedGguf& gguf = model.ggufs.emplace_back(CachedGguf{name.repository + ":" + path});
    for (const RepositoryFile& part : select_files(files, one, {}).files) {
      gguf.size += Bytes{size_or_zero(cache.snapshot(*commit) / part.path)};
    }
  }
  model.is_complete = !model.ggufs.empty() || is_complete(settings, name);
  return model;
}

void delete_path(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (error) fail("cannot delete {}: {}. Check its permissions.", path.string(), error.message());
}

std::set<fs::path> linked_blobs(const fs::path& snapshots) {
  std::set<fs::path> blobs;
  for (const fs::path& path : paths_in<fs::recursive_directory_iterator>(snapshots)) {
    std::error_code error;
    if (fs::is_symlink(path, error)) blobs.insert(fs::read_symlink(path, error).filename());
  }
  return blobs;
}

void delete_gguf(const CachedRepository& cache, const HubName& name) {
  const fs::path snapshots = cache.folder() / "snapshots";
  Listing present;
  for (const fs::path& snapshot : paths_in(snapshots)) {
    std::ranges::copy(cache.files_present(snapshot.filename()), std::back_inserter(present));
  }
  const Listing parts = select_files(present, name, {}).files;
  const std::set<fs::path> before = linked_blobs(snapshots);
  for (const fs::path& snapshot : paths_in(snapshots)) {
    for (const RepositoryFile& part : parts) delete_path(snapshot / part.path);
  }
  const std::set<fs::path> after = linked_blobs(snapshots);
  for (const fs::path& blob : paths_in(cache.folder() / "blobs")) {
    if (before.contains(blob.filename()) && !after.contains(blob.filename())) delete_path(blob);
  }
}

[[noreturn]] void refuse_uncached(const HubSettings& settings, const HubName& name) {
  const std::vector<HubName> cached = cached_names(settings);
  std::vector<std::string_view> names;
  for (const HubName& one : cached) names.push_back(one.repository);
  fail("{} is not in {}.{} `caravan list` shows what is.", name.repository, settings.cache.string(),
       did_you_mean(name.repository, names));
}

}  // namespace

std::vector<CachedModel> list_cached_models(const HubSettings& settings) {
  std::vector<CachedModel> models;
  for (const HubName& name : cached_names(settings)) {
    models.push_back(describe_cached(settings, name));
  }
  return models;
}

Bytes remove_cached_model(const HubSettings& settings, const HubName& name) {
  CachedRepository cache(settings, name);
  std::error_code error;
  if (!fs::is_directory(cache.folder(), error)) refuse_uncached(settings, name);
  if (name.tag.empty() && fs::is_symlink(cache.folder(), error)) {
    fail("{} is a link, so the files lie elsewhere. Delete both yourself.",
         cache.folder().string());
  }
  cache.require_no_download();
  const Bytes before = size_on_disk(cache.folder());
  if (!name.tag.empty()) delete_gguf(cache, name);
  // What is left of a repository without its last GGUF is a few lines about it.
  const auto is_left = [&](const char* part) {
    return size_on_disk(cache.folder() / part).count > 0;
  };
  if (name.tag.empty() ||
      (!is_left("blobs") && !is_left("snapshots") && !fs::is_symlink(cache.folder(), error))) {
    delete_path(cache.folder());
  }
  return {before.count - std::min(before, size_on_disk(cache.folder())).count};
}

}  // namespace caravan
