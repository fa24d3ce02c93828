#include "chat/conversation.h"

#include <nlohmann/json.hpp>

namespace caravan {

Json as_messages(const std::string& system, std::span<const Turn> turns) {
  Json messages = Json::array();
  const auto add = [&](const char* role, const std::string& content) {
    messages.push_back({{"role", role}, {"content", content}});
  };
  if (!system.empty()) add("system", system);
  for (const Turn& turn : turns) {
    add("user", turn.message);
    if (!turn.reply) continue;
    add("assistant", *turn.reply);
    if (!turn.reasoning.empty()) messages.back()["reasoning_content"] = turn.reasoning;
  }
  return messages;
}

}  // namespace caravan
