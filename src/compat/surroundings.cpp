#include "compat/surroundings.h"

#include "compat/words.h"

namespace caravan::compat {

const OwnFlag* Surroundings::find(std::string_view command, std::string_view flag) const {
  const auto found = commands.find(command);
  if (found == commands.end()) return nullptr;
  for (const OwnFlag& own : found->second) {
    if (is_among(flag, own.names)) return &own;
  }
  return nullptr;
}

}  // namespace caravan::compat
