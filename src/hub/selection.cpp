#include "hub/selection.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/utf8.h"
#include "hub/spelling.h"

namespace caravan {
namespace {

constexpr std::string_view default_gguf_tag = "Q4_K_M";
constexpr size_t max_choices_shown = 40;

constexpr std::array description_names{
    "config.json",           "generation_config.json",  "quantize_config.json",
    "quant_config.json",     "mlc-chat-config.json",    "tokenizer.json",
    "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "chat_template.jinja",   "chat_template.json",      "additional_chat_templates/tool_use.jinja"};
/// What a tokenizer.json makes needless.
constexpr std::array older_tokenizer_names{"tokenizer.model", "tiktoken.model", "vocab.json",
                                           "merges.txt"};

template <class Predicate>
Listing files_where(const Listing& listing, const Predicate& wanted) {
  Listing files;
  std::ranges::copy_if(listing, std::back_inserter(files), wanted, &RepositoryFile::path);
  return files;
}

bool lists_path(const Listing& listing, std::string_view path) {
  return std::ranges::find(listing, path, &RepositoryFile::path) != listing.end();
}

bool is_top_level(std::string_view path, std::string_view start, std::string_view ending) {
  return !has_substring(path, "/") && path.starts_with(start) && path.ends_with(ending);
}

// GGUF.

/// A path that ends as in "-00002-of-00003.gguf".
struct GgufPart {
  static constexpr size_t ending_length = 20;

  std::string_view stem;
  uint32_t number = 0;
  uint32_t count = 0;

  std::string path_of(uint32_t part) const {
    return fmt::format("{}-{:05}-of-{:05}.gguf", stem, part, count);
  }
};

std::optional<GgufPart> as_gguf_part(std::string_view path) {
  if (path.size() < GgufPart::ending_length) return std::nullopt;
  GgufPart part{.stem = path.substr(0, path.size() - GgufPart::ending_length)};
  const char* ending = path.data() + part.stem.size();
  std::from_chars(ending + 1, ending + 6, part.number);
  std::from_chars(ending + 10, ending + 15, part.count);
  if (part.count == 0 || part.path_of(part.number) != path) return std::nullopt;
  return part;
}

/// Whole words only: Q4_K is not in "x-Q4_K_M.gguf", nor F16 in "x-BF16.gguf".
bool carries_tag(std::string_view path, std::string_view tag) {
  const std::string text = fmt::format("/{}/", ascii_lower(path));
  const std::string word = ascii_lower(tag);
  for (size_t at = text.find(word, 1); at != std::string::npos; at = text.find(word, at + 1)) {
    if (has_substring("/-._", text.substr(at - 1, 1)) &&
        has_substring("/-.", text.substr(at + word.size(), 1))) {
      return true;
    }
  }
  return false;
}

std::string choice_lines(const std::vector<std::string>& paths) {
  std::string lines;
  for (size_t i = 0; i < std::min(paths.size(), max_choices_shown); ++i) {
    lines += "\n  " + printable(paths[i], 200);
  }
  if (paths.size() > max_choices_shown) {
    lines += fmt::format("\n  and {} more", paths.size() - max_choices_shown);
  }
  return lines;
}

std::string choose_gguf(const std::vector<std::string>& models, const HubName& name) {
  if (models.empty()) {
    fail(
        "{} has no GGUF file, so \":{}\" selects nothing. Leave it out, or name a repository of "
        "GGUF files.",
        name.repository, printable(name.tag));
  }
  if (name.tag.empty() && models.size() == 1) return models.front();
  const std::string tag(name.tag.empty() ? default_gguf_tag : name.tag);
  const std::optional<GgufPart> named_part = as_gguf_part(tag);
  const std::string named_path = ascii_lower(named_part ? named_part->path_of(1) : tag);

  std::vector<std::string> matches;
  for (const std::string& path : models) {
    if (ascii_lower(path) == named_path) return path;
    if (carries_tag(path, tag)) matches.push_back(path);
  }
  if (matches.size() == 1) return matches.front();
  fail("{0} has {1} GGUF for {2}. Choose one as {0}:TYPE or {0}:FILE from:{3}", name.repository,
       matches.empty() ? "no" : "more than one", printable(tag),
       choice_lines(matches.empty() ? models : matches));
}

Selection select_gguf(const Listing& listing, const HubName& name) {
  const std::string first = choose_gguf(gguf_models(listing), name);
  std::vector<std::string> paths{first};
  if (const std::optional<GgufPart> part = as_gguf_part(first)) {
    for (uint32_t number = 2; number <= part->count; ++number) {
      paths.push_back(part->path_of(number));
    }
  }
  return {.files = require_files(listing, paths, name), .entry = first};
}

// Folders.

Listing description_files(const Listing& listing) {
  const bool has_tokenizer_json = lists_path(listing, "tokenizer.json");
  return files_where(listing, [&](std::string_view path) {
    const bool older_tokenizer =
        std::ranges::count(older_tokenizer_names, path) > 0 || is_top_level(path, "", ".tiktoken");
    return std::ranges::count(description_names, path) > 0 ||
           (older_tokenizer && !has_tokenizer_json);
  });
}

Selection mlc_weights(const Listing& listing) {
  return {.files = files_where(listing, [](std::string_view path) {
            return path == "ndarray-cache.json" || path == "tensor-cache.json" ||
                   is_top_level(path, "params_shard_", ".bin");
          })};
}

Selection safetensors_weights(const Listing& listing, const HubName& name) {
  const std::string whole = "model.safetensors";
  const std::string index = "model.safetensors.index.json";
  if (lists_path(listing, whole)) return {.files = require_files(listing, {whole}, name)};
  if (lists_path(listing, index)) {
    return {.files = require_files(listing, {index}, name), .shard_index = index};
  }
  // Older GPTQ folders name their one file freely.
  return {.files = files_where(listing, [](std::string_view path) {
            return is_top_level(path, "", ".safetensors") && !path.starts_with("consolidated") &&
                   !path.starts_with("adapter");
          })};
}

Selection folder_weights(const Listing& listing, const HubName& name) {
  if (lists_path(listing, "mlc-chat-config.json")) return mlc_weights(listing);
  if (lists_path(listing, "config.json")) return safetensors_weights(listing, name);
  return {};
}

std::optional<Selection> select_distributed_llama(const Listing& listing) {
  const Listing models =
      files_where(listing, [](std::string_view path) { return is_top_level(path, "", ".m"); });
  const Listing tokenizers =
      files_where(listing, [](std::string_view path) { return is_top_level(path, "", ".t"); });
  if (models.size() != 1 || tokenizers.size() != 1) return std::nullopt;
  return Selection{.files = {tokenizers.front(), models.front()}, .entry = models.front().path};
}

}  // namespace

std::vector<std::string> gguf_models(const Listing& listing) {
  std::vector<std::string> models;
  for (const RepositoryFile& file : listing) {
    const std::string lower = ascii_lower(file.path);
    if (!lower.ends_with(".gguf") || has_substring(lower, "mmproj") ||
        has_substring("/" + lower, "/mtp-") || lower.starts_with("imatrix") ||
        lower.ends_with("imatrix.gguf")) {
      continue;
    }
    const std::optional<GgufPart> part = as_gguf_part(file.path);
    models.push_back(part ? part->path_of(1) : file.path);
  }
  std::ranges::sort(models);
  models.erase(std::unique(models.begin(), models.end()), models.end());
  return models;
}

Selection select_files(const Listing& listing, const HubName& name, PullOptions::Wanted wanted) {
  if (!name.tag.empty()) return select_gguf(listing, name);
  Selection selection = folder_weights(listing, name);
  if (selection.files.empty()) {
    if (!gguf_models(listing).empty()) return select_gguf(listing, name);
    if (const std::optional<Selection> pair = select_distributed_llama(listing)) return *pair;
  }

  const Listing description = description_files(listing);
  if (wanted == PullOptions::Wanted::description && !description.empty()) {
    return {.files = description};
  }
  if (selection.files.empty()) {
    fail(
        "{} has no weights that Caravan reads: safetensors beside a config.json, GGUF, MLC, or "
        "one distributed-llama pair. Look for a safetensors or GGUF copy of the model.",
        name.repository);
  }
  selection.files.insert(selection.files.begin(), description.begin(), description.end());
  return selection;
}

Listing require_files(const Listing& listing, const std::vector<std::string>& paths,
                      const HubName& name) {
  std::map<std::string_view, const RepositoryFile*> listed;
  for (const RepositoryFile& file : listing) listed.emplace(file.path, &file);
  Listing files;
  for (const std::string& path : paths) {
    const auto found = listed.find(path);
    if (found == listed.end()) {
      fail("{} lacks {}, a part of its model. Tell its owner, or use another copy.",
           name.repository, printable(path, 200));
    }
    files.push_back(*found->second);
  }
  return files;
}

}  // namespace caravan
