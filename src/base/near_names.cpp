#include "base/near_names.h"

#include <algorithm>
#include <vector>

#include "base/ascii.h"

namespace caravan {
namespace {

constexpr size_t max_compared_length = 256;

std::string folded_name(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of("-/"), name.size()));
  std::string folded = ascii_lower(name.substr(0, max_compared_length));
  std::ranges::replace(folded, '_', '-');
  return folded;
}

// A slip adds, drops or changes a letter, or swaps two neighbours.
size_t slips_between(std::string_view a, std::string_view b) {
  std::vector slips(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = slips[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      least = std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1,
                        slips[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        least = std::min(least, slips[i - 2][j - 2] + 1);
      }
    }
  }
  return slips[a.size()][b.size()];
}

// As "rm" is of "remove" and "ctx" of "ctx-size": the same first letter, and then only omissions.
bool is_short_form(std::string_view typed, std::string_view name, size_t slips) {
  return typed.size() > 1 && typed.size() + slips == name.size() && typed[0] == name[0] &&
         (name.starts_with(typed) || name.size() <= 3 * typed.size());
}

}  // namespace

std::optional<std::string_view> nearest_name(std::string_view typed,
                                             std::span<const std::string_view> names) {
  const std::string word = folded_name(typed);
  const size_t most_slips = std::min<size_t>(word.size() / 3, 2);
  std::optional<std::string_view> nearest;
  size_t fewest = SIZE_MAX;
  for (const std::string_view name : names) {
    const std::string other = folded_name(name);
    const size_t slips = slips_between(word, other);
    if (slips >= fewest || (slips > most_slips && !is_short_form(word, other, slips))) continue;
    fewest = slips;
    nearest = name;
  }
  return nearest;
}

std::string did_you_mean(std::string_view typed, std::span<const std::string_view> names) {
  const std::optional<std::string_view> name = nearest_name(typed, names);
  return name ? " Did you mean " + std::string(*name) + "?" : "";
}

}  // namespace caravan
