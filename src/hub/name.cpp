#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "hub/hub.h"
#include "hub/spelling.h"

namespace caravan {
namespace {

constexpr size_t max_name_part_length = 96;

/// Returns whether `text` started with `prefix`, in any letter case.
bool drop_prefix(std::string_view& text, std::string_view prefix) {
  if (ascii_lower(text.substr(0, prefix.size())) != prefix) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Removes and returns what comes before the first `separator`, which goes too.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

/// The hub's own rule. It keeps "--" for joining the parts in a cache folder's name.
bool is_name_part(std::string_view part) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789_-.";
  return !part.empty() && part.size() <= max_name_part_length &&
         ascii_lower(part).find_first_not_of(allowed) == std::string::npos &&
         !part.starts_with('.') && !part.starts_with('-') && !part.ends_with('.') &&
         !has_substring(part, "--") && !has_substring(part, "..");
}

/// "models/tiny.gguf" is far more likely a mistyped path than a repository.
bool names_a_model_file(std::string_view text) {
  constexpr std::array endings{".gguf", ".safetensors", ".json", ".bin", ".model", ".m", ".t"};
  const std::string lower = ascii_lower(text);
  return std::ranges::any_of(endings, [&](const char* ending) { return lower.ends_with(ending); });
}

std::string without_url_escapes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    uint8_t code = 0;
    const bool escaped = text.starts_with('%') && text.size() >= 3 &&
                         std::from_chars(&text[1], &text[1] + 2, code, 16).ptr == &text[1] + 2;
    plain += escaped ? static_cast<char>(code) : text.front();
    text.remove_prefix(escaped ? 3 : 1);
  }
  return plain;
}

/// Takes a revision off the front of `path`. Its slashes are escaped, unless it is one of the hub's
/// own, such as the pull request "refs/pr/7".
std::string take_revision(std::string_view& path) {
  std::string revision;
  for (const char* own : {"refs/pr/", "refs/convert/"}) {
    if (revision.empty() && drop_prefix(path, own)) revision = own;
  }
  return revision + without_url_escapes(take_until(path, '/'));
}

bool is_revision(std::string_view revision) {
  if (revision.empty() || revision.ends_with('/')) return false;
  while (!revision.empty()) {
    if (!is_name_part(take_until(revision, '/'))) return false;
  }
  return true;
}

/// Only a GGUF or a folder of them picks a model. Any other file stands for its repository.
void choose_by_path(std::string_view path, bool is_folder, HubName& name) {
  if (is_folder || ascii_lower(path).ends_with(".gguf")) name.tag = without_url_escapes(path);
}

/// Reads what follows the repository in a page's address, such as "blob/main/tiny.gguf".
bool read_page_path(std::string_view path, HubName& name) {
  const std::string_view view = take_until(path, '/');
  if (view != "tree" && view != "blob" && view != "resolve") return false;
  name.revision = take_revision(path);
  choose_by_path(path, view == "tree", name);
  return true;
}

/// An hf:// address starts with one of these if it is not a model's.
bool is_other_kind_of_repository(std::string_view word) {
  return word == "datasets" || word == "spaces" || word == "kernels" || word == "buckets";
}

}  // namespace

std::optional<HubName> parse_hub_name(std::string_view text) {
  const bool has_scheme = drop_prefix(text, "https://") || drop_prefix(text, "http://");
  const bool is_uri = drop_prefix(text, "hf://models/") || drop_prefix(text, "hf://");
  const bool has_host = is_uri || drop_prefix(text, "huggingface.co/") ||
                        drop_prefix(text, "hf.co/") || drop_prefix(text, "www.huggingface.co/");
  if (has_scheme && !has_host) return std::nullopt;
  if (has_host) text = text.substr(0, text.find_first_of("?#"));

  const bool has_tag = has_substring(text, ":");
  std::string_view path = take_until(text, ':');
  const std::string_view owner = take_until(path, '/');
  if (is_uri && is_other_kind_of_repository(owner)) return std::nullopt;
  const bool has_revision = path.find('@') < path.find('/');
  if (!has_host && names_a_model_file(path)) return std::nullopt;
  if (!has_host && !has_revision && has_substring(path, "/")) return std::nullopt;
  std::string_view repository = take_until(path, has_revision ? '@' : '/');
  if (repository.ends_with(".git")) repository.remove_suffix(4);  // As it is given to `git clone`.
  if (!is_name_part(owner) || !is_name_part(repository)) return std::nullopt;

  HubName name{.repository = std::string(owner).append("/").append(repository),
               .tag = std::string(text)};
  if (has_revision) name.revision = take_revision(path);
  if (!path.empty() && (has_revision || !read_page_path(path, name))) {
    if (!is_uri) return std::nullopt;
    choose_by_path(path, !has_substring(path.substr(path.rfind('/') + 1), "."), name);
  }
  if (!is_revision(name.revision) || (has_tag && name.tag.empty())) return std::nullopt;
  return name;
}

}  // namespace caravan
