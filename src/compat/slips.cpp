#include "compat/slips.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "base/near_names.h"
#include "base/utf8.h"
#include "compat/words.h"

namespace caravan::compat {
namespace {

bool is_long_with_one_dash(const std::string& flag) {
  return flag.size() > 2 && flag[0] == '-' && flag[1] != '-' &&
         ascii_lower(flag).find_first_not_of("abcdefghijklmnopqrstuvwxyz-_") == std::string::npos;
}

// Caravan's come first, so they win among equally near ones.
std::vector<std::string> known_flags(const Reading& reading, const Surroundings& surroundings) {
  std::string names;
  for (const OwnFlag& own : surroundings.commands.at(reading.command)) names += own.names + ",";
  for (const Dialect* dialect : dialects) {
    if (reading.dialect != nullptr && reading.dialect != dialect) continue;
    for (const Rule& rule : dialect->rules) names.append(rule.names).append(",");
  }
  return split(names, ",");
}

}  // namespace

void refuse_one_dash_slips(const Reading& reading, const Surroundings& surroundings) {
  for (const Phrase& phrase : reading.phrases) {
    const std::string typed = phrase.flag.substr(0, phrase.flag.find('='));
    if (phrase.kind != Phrase::Kind::unknown || !is_long_with_one_dash(typed)) continue;
    const std::vector<std::string> known = known_flags(reading, surroundings);
    std::string flag = typed;
    std::ranges::replace(flag, '_', '-');
    // In a line of Caravan's own, -pHello is `-p Hello`.
    const bool may_hold_value = reading.dialect == nullptr && phrase.values.empty() &&
                                surroundings.find(reading.command, flag.substr(0, 2)) != nullptr;
    if (may_hold_value && std::ranges::count(known, "-" + flag) == 0) continue;
    const bool is_for_another_command = std::ranges::count(known, flag) > 0;
    const std::vector<std::string_view> names(known.begin(), known.end());
    fail_as(ErrorKind::usage, "`{0}` has no flag {1}{2}.{3} See `caravan {0} --help`.",
            reading.command, printable(typed),
            reading.dialect == nullptr
                ? ""
                : fmt::format(", nor knows it from {}", reading.dialect->engine),
            is_for_another_command ? "" : did_you_mean(flag, names));
  }
}

}  // namespace caravan::compat
