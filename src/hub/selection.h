#pragma once

#include <string>
#include <vector>

#include "hub/hub.h"
#include "hub/listing.h"

namespace caravan {

/// The files of a repository that make up one model.
struct Selection {
  Listing files;
  std::string entry;        ///< The file to open; empty for the folder.
  std::string shard_index;  ///< If set, one of `files`, which names more files that are needed.
};

/// Chooses by names alone. Fails, listing the choices, if no model or more than one fits `name`.
Selection select_files(const Listing& listing, const HubName& name, PullOptions::Wanted wanted);

/// One path for each GGUF model: its first part. Sidecars and importance matrices are none.
std::vector<std::string> gguf_models(const Listing& listing);

/// The entries for `paths`, in that order. Fails if one is not listed.
Listing require_files(const Listing& listing, const std::vector<std::string>& paths,
                      const HubName& name);

}  // namespace caravan
