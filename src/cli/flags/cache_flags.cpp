#include "cli/flags/cache_flags.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace caravan {
namespace {

std::string folder_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string default_cache_folder() {
  if (std::string own = folder_variable("CARAVAN_CACHE"); !own.empty()) return own;
  const std::string caches = folder_variable("XDG_CACHE_HOME");
  return (caches.empty() ? "~/.cache" : caches) + "/caravan";
}

}  // namespace

std::string with_home_spelled_out(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  std::string home = folder_variable("HOME");
  if (home.empty()) {
    const passwd* user = ::getpwuid(::getuid());
    if (user != nullptr) home = user->pw_dir;
  }
  return home + path.substr(1);
}

void add_cache_folder_flag(Flags& flags, NodeOptions& node) {
  flags.text("--cache-dir", "DIR", "The cache folder (default: CARAVAN_CACHE or ~/.cache/caravan)",
             node.cache_folder);
  flags.then([&folder = node.cache_folder] {
    folder = with_home_spelled_out(folder.empty() ? default_cache_folder() : folder);
  });
}

void add_cache_flags(Flags& flags, NodeOptions& node) {
  node.caches_weights = true;
  add_cache_folder_flag(flags, node);
  flags.value("--cache-size", "SIZE",
              "The most that cached weights take; 0 keeps none (default: half of the free disk)",
              [&node](const std::string& text) {
                node.cache_size = text == "0" ? Bytes{} : parse_size("--cache-size", text);
              });
}

}  // namespace caravan
