#include "engine/chat_turn.h"

#include <ctime>

namespace caravan {

ChatOptions dated_now(ChatOptions options) {
  const std::time_t now = std::time(nullptr);
  ::localtime_r(&now, &options.local_time);
  return options;
}

void stop_at_end_of_turn(GenerationRequest& request, const Tokenizer& tokenizer) {
  const std::vector<std::string>& stops = tokenizer.settings().chat_stops;
  request.stops.insert(request.stops.end(), stops.begin(), stops.end());
}

}  // namespace caravan
