#include "chat/history.h"

#include <sys/stat.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/json.h"
#include "os/disk.h"
#include "os/files.h"

namespace caravan {
namespace {

constexpr int history_version = 1;
constexpr Bytes max_history_size = mebibytes(16);

}  // namespace

std::string default_history_path() {
  for (const auto& [variable, inside] :
       {std::pair("XDG_STATE_HOME", ""), {"HOME", "/.local/state"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') {
      return fmt::format("{}{}/caravan/history.json", folder, inside);
    }
  }
  return {};
}

std::vector<std::string> read_history(const std::string& path) {
  if (::access(path.c_str(), F_OK) != 0) return {};
  const std::shared_ptr<const ByteSource> file = open_file(path);
  if (file->size() == 0) return {};  // That is how people clear a history.
  const Json saved = read_json(*file, max_history_size);
  const Json version = saved.contains("version") ? saved["version"] : Json();
  if (version.is_number() && version > history_version) {
    fail("{} is a history of version {}, but this Caravan reads version {}. Use a newer one.", path,
         to_json_text(version), history_version);
  }
  const bool is_whole = version == history_version && saved.contains("lines") &&
                        saved["lines"].is_array() &&
                        std::ranges::all_of(saved["lines"], &Json::is_string);
  if (!is_whole) fail("{} is not a history of version {}. Delete it.", path, history_version);
  return saved["lines"].get<std::vector<std::string>>();
}

void add_to_history(const std::string& path, const std::string& line) {
  if (line.empty() || line.starts_with(' ') || line.size() > max_history_line_size.count) return;
  std::vector<std::string> lines = read_history(path);
  if (!lines.empty() && lines.back() == line) return;
  lines.push_back(line);
  if (lines.size() > max_history_lines) lines.erase(lines.begin(), lines.end() - max_history_lines);

  const std::string folder = std::filesystem::path(path).parent_path();
  if (!make_folders(folder) || ::chmod(folder.c_str(), S_IRWXU) != 0) fail_to_write(folder);
  const std::string text = to_json_text({{"version", history_version}, {"lines", lines}}) + "\n";
  OutputFile file(path);
  file.append(std::as_bytes(std::span(text)));
  file.commit();
}

}  // namespace caravan
