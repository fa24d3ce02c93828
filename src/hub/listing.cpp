#include "hub/listing.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/json_members.h"
#include "base/utf8.h"

namespace caravan {
namespace {

constexpr size_t max_repository_path_length = 1024;
constexpr Bytes max_repository_file_size{uint64_t{1} << 44};
constexpr size_t max_shard_count = 4096;
constexpr int saved_listing_version = 1;

bool is_hex_of_length(std::string_view text, size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool stays_inside_folder(const std::string& path) {
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 0x7F; };
  if (path.empty() || path.size() > max_repository_path_length ||
      std::ranges::any_of(path, is_control)) {
    return false;
  }
  const std::filesystem::path parts(path);
  return std::none_of(parts.begin(), parts.end(), [](const std::filesystem::path& part) {
    return part.empty() || part.is_absolute() || part == "." || part == "..";
  });
}

RepositoryFile checked_file(RepositoryFile file, std::string_view source) {
  if (!stays_inside_folder(file.path)) {
    fail("{} names the file \"{}\", which is no plain path inside a repository. Do not trust it.",
         source, printable(file.path));
  }
  // The hub lists a gated repository to anyone, but with stars for its hashes.
  if (file.sha256.starts_with('*')) {
    fail(
        "{} hides its hashes, so the model is gated. Accept its terms on its page, and set "
        "HF_TOKEN to a token of that account.",
        source);
  }
  if (!is_git_hash(file.git_hash) || !(file.sha256.empty() || is_hex_of_length(file.sha256, 64))) {
    fail("{} gives {} a hash that is no git hash or SHA-256. Check HF_ENDPOINT.", source,
         printable(file.path));
  }
  if (file.size > max_repository_file_size) {
    fail("{} gives {} a size of {}, but the limit is {}. Check HF_ENDPOINT.", source,
         printable(file.path), to_string(file.size), to_string(max_repository_file_size));
  }
  return file;
}

Bytes listed_size(const Json& entry) { return {entry.at("size").get_ref<const uint64_t&>()}; }

/// Parses, and lets `read` assume a shape: a missing key or a wrong type becomes an Error.
template <class Read>
auto read_hub_json(std::string_view json, std::string_view source, const Read& read) {
  try {
    return read(parse_json(json, source));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("{} does not have the expected form: {}. Check the model's name and HF_ENDPOINT.", source,
         printable(message.substr(message.find("] ") + 2)));
  }
}

}  // namespace

bool is_git_hash(std::string_view text) { return is_hex_of_length(text, 40); }

std::string parse_commit(std::string_view json, std::string_view source) {
  std::string commit = read_hub_json(
      json, source, [](const Json& revision) { return revision.at("sha").get<std::string>(); });
  if (!is_git_hash(commit)) {
    fail("{} names the commit \"{}\", which is no git hash. Check HF_ENDPOINT.", source,
         printable(commit));
  }
  return commit;
}

Listing parse_listing_page(std::string_view json, std::string_view source) {
  return read_hub_json(json, source, [&](const Json& page) {
    Listing listing;
    for (const Json& entry : page.get_ref<const Json::array_t&>()) {
      if (entry.at("type") != "file") continue;
      RepositoryFile file{.path = entry.at("path").get<std::string>(),
                          .size = listed_size(entry),
                          .git_hash = entry.at("oid").get<std::string>()};
      if (const auto large = entry.find("lfs"); large != entry.end() && !large->is_null()) {
        file.sha256 = large->at("oid").get<std::string>();
      }
      if (const auto xet = entry.find("xetHash"); xet != entry.end() && xet->is_string()) {
        file.xet_hash = xet->get<std::string>();
      }
      listing.push_back(checked_file(std::move(file), source));
    }
    return listing;
  });
}

std::vector<std::string> read_shard_names(const ByteSource& index) {
  const auto refuse = [&] {
    fail(
        "{} has no \"weight_map\" from tensors to at most {} files. Use another copy of the model.",
        index.name(), max_shard_count);
  };
  std::set<std::string> names;
  const auto add = [&](const std::string& /*tensor*/, const Json& shard) {
    if (!shard.is_string()) refuse();
    names.insert(shard.get<std::string>());
    if (names.size() > max_shard_count) refuse();
  };
  for_each_json_member(index.read_text(max_listing_size), index.name(), "weight_map", add);
  if (names.empty()) refuse();
  return {names.begin(), names.end()};
}

std::string format_saved_listing(const Listing& listing) {
  Json::object_t files;
  for (const RepositoryFile& file : listing) {
    Json entry{{"size", file.size.count}, {"blob_id", file.git_hash}};
    if (!file.sha256.empty()) {
      entry["lfs_sha256"] = file.sha256;
      entry["lfs_size"] = file.size.count;
    }
    if (!file.xet_hash.empty()) entry["xet_hash"] = file.xet_hash;
    files.emplace_back(file.path, std::move(entry));
  }
  return to_json_text({{"format_version", saved_listing_version}, {"files", std::move(files)}});
}

Listing parse_saved_listing(std::string_view json, std::string_view source) {
  return read_hub_json(json, source, [&](const Json& saved) {
    if (saved.at("format_version") != saved_listing_version) {
      fail("{} is not in version {} of its format. Delete it.", source, saved_listing_version);
    }
    Listing listing;
    for (const auto& [path, entry] : saved.at("files").get_ref<const Json::object_t&>()) {
      listing.push_back(checked_file({.path = path,
                                      .size = listed_size(entry),
                                      .git_hash = entry.at("blob_id").get<std::string>(),
                                      .sha256 = entry.value("lfs_sha256", ""),
                                      .xet_hash = entry.value("xet_hash", "")},
                                     source));
    }
    return listing;
  });
}

}  // namespace caravan
