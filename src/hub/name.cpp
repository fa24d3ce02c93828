#include <algorithm>
#include <array>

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

/// Reads what follows the repository in an address, such as "blob/main/tiny.gguf".
bool read_page_path(std::string_view path, HubName& name) {
  const std::string_view view = take_until(path, '/');
  if (view != "tree" && view != "blob" && view != "resolve") return false;
  name.revision = take_until(path, '/');
  if (view == "tree" || ascii_lower(path).ends_with(".gguf")) name.tag = path;
  return is_name_part(name.revision);
}

}  // namespace

std::optional<HubName> parse_hub_name(std::string_view text) {
  const bool has_scheme = drop_prefix(text, "https://") || drop_prefix(text, "http://");
  const bool has_host = drop_prefix(text, "huggingface.co/") || drop_prefix(text, "hf.co/") ||
                        drop_prefix(text, "www.huggingface.co/") || drop_prefix(text, "hf://");
  if (has_scheme && !has_host) return std::nullopt;
  if (has_host) text = text.substr(0, text.find_first_of("?#"));

  const bool has_tag = has_substring(text, ":");
  std::string_view path = take_until(text, ':');
  const std::string_view owner = take_until(path, '/');
  if (!has_host && (has_substring(path, "/") || names_a_model_file(path))) return std::nullopt;
  const std::string_view repository = take_until(path, '/');
  if (!is_name_part(owner) || !is_name_part(repository)) return std::nullopt;

  HubName name{.repository = std::string(owner).append("/").append(repository),
               .tag = std::string(text)};
  if (!path.empty() && !read_page_path(path, name)) return std::nullopt;
  if (has_tag && name.tag.empty()) return std::nullopt;
  return name;
}

}  // namespace caravan
