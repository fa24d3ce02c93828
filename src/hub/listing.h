#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/byte_source.h"
#include "base/units.h"

namespace caravan {

/// One file of a repository. The parsers below let through only paths and hashes that are safe to
/// append to a folder's name.
struct RepositoryFile {
  std::string path;
  Bytes size;
  std::string git_hash;  ///< For a large file, the hash of its pointer, not of its content.
  std::string sha256;    ///< Only large files have one.
  std::string xet_hash;  ///< Unused here, but huggingface_hub wants it back.

  /// The hash of the content, which is also its name in the cache.
  const std::string& content_hash() const { return sha256.empty() ? git_hash : sha256; }
  friend bool operator==(const RepositoryFile&, const RepositoryFile&) = default;
};

using Listing = std::vector<RepositoryFile>;

inline constexpr Bytes max_listing_size = mebibytes(32);

bool is_git_hash(std::string_view text);

// Errors name `source`.

/// The commit in the hub's description of a revision.
std::string parse_commit(std::string_view json, std::string_view source);
/// The files on one page of the hub's listing.
Listing parse_listing_page(std::string_view json, std::string_view source);
/// The names of the files that a `model.safetensors.index.json` refers to, sorted.
std::vector<std::string> read_shard_names(const ByteSource& index);

/// A listing as huggingface_hub keeps it in its cache.
std::string format_saved_listing(const Listing& listing);
Listing parse_saved_listing(std::string_view json, std::string_view source);

}  // namespace caravan
