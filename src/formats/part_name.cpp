#include "formats/part_name.h"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan {

std::optional<PartName> PartName::parse(std::string_view file) {
  constexpr std::string_view separator = "-of-";
  const size_t middle = file.rfind(separator);
  if (middle == std::string_view::npos) return std::nullopt;
  const size_t number = file.substr(0, middle).find_last_not_of("0123456789") + 1;
  PartName part{std::string(file.substr(0, number)), middle - number,
                std::string(file.substr(middle))};
  const std::string_view rest = file.substr(middle + separator.size());
  std::from_chars(rest.data(), rest.data() + rest.size(), part.count);
  if (part.digits == 0 || part.count == 0) return std::nullopt;
  return part;
}

std::string PartName::with_number(uint32_t number) const {
  return fmt::format("{}{:0{}}{}", prefix, number, digits, suffix);
}

std::string only_model(const std::vector<std::string>& files, const std::string& folder) {
  constexpr size_t most_listed = 20;
  std::set<std::string> seen;
  std::vector<std::string> listed;
  for (const std::string& file : files) {
    const std::optional<PartName> part = PartName::parse(file);
    const bool is_new = seen.insert(part ? part->prefix + part->suffix : file).second;
    if (is_new && listed.size() < most_listed) listed.push_back(printable(file, 200));
  }
  if (seen.size() > 1) {
    fail("{} holds {} models: {}{}. Give the path of one.", folder, seen.size(),
         fmt::join(listed, ", "), seen.size() > most_listed ? ", …" : "");
  }
  return files.front();
}

}  // namespace caravan
