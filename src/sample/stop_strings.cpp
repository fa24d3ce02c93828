#include "sample/stop_strings.h"

#include <algorithm>

namespace caravan {

StopStrings::StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {
  std::erase(stops_, "");
  // Room for the longest stop and a long token, so that streaming allocates nothing.
  size_t longest = 0;
  for (const std::string& stop : stops_) longest = std::max(longest, stop.size());
  held_.reserve(longest + 4096);
}

std::string_view StopStrings::push(std::string_view text) {
  if (stopped_) return {};
  held_.erase(0, released_);
  held_ += text;

  // The stop that is complete soonest wins, so the result does not depend on where tokens end.
  std::pair<size_t, size_t> first_end_and_start{held_.size() + 1, 0};
  for (const std::string& stop : stops_) {
    const size_t start = held_.find(stop);
    if (start == std::string::npos) continue;
    first_end_and_start = std::min(first_end_and_start, {start + stop.size(), start});
    stopped_ = true;
  }
  if (stopped_) {
    matched_ = first_end_and_start.first - first_end_and_start.second;
    return release(first_end_and_start.second);
  }

  const auto may_start_a_stop = [&](size_t at) {
    const std::string_view tail = std::string_view(held_).substr(at);
    return std::ranges::any_of(stops_, [&](const auto& stop) { return stop.starts_with(tail); });
  };
  size_t safe = 0;
  while (safe < held_.size() && !may_start_a_stop(safe)) ++safe;
  return release(safe);
}

std::string_view StopStrings::finish() {
  if (stopped_) return {};
  held_.erase(0, released_);
  return release(held_.size());
}

std::string_view StopStrings::release(size_t length) {
  released_ = length;
  return std::string_view(held_).substr(0, length);
}

}  // namespace caravan
