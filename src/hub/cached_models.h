#pragma once

#include <string>
#include <vector>

#include "hub/hub.h"
#include "hub/settings.h"

// What the cache holds, whichever tool put it there. Nothing here uses the network.

namespace caravan {

struct CachedGguf {
  std::string name;  ///< "owner/repo:FILE.gguf".
  Bytes size;        ///< Of all its parts.
};

struct CachedModel {
  std::string name;  ///< "owner/repo".
  std::string folder;
  Bytes size;                ///< Of all revisions, and of unfinished downloads.
  bool is_complete = false;  ///< Whether it has all files of some model in a format that we read.
  std::vector<CachedGguf> ggufs;  ///< The complete ones.
};

/// Sorted by name.
std::vector<CachedModel> list_cached_models(const HubSettings& settings);

/// Deletes a repository with all its revisions, or with a tag only that GGUF, and returns the space
/// that this freed. Fails if it is not cached, or if a download into it is under way.
Bytes remove_cached_model(const HubSettings& settings, const HubName& name);

}  // namespace caravan
