#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace caravan {

/// Passes streamed text on up to the first stop string, holding back only what may yet become one.
class StopStrings {
 public:
  explicit StopStrings(std::vector<std::string> stops);

  /// The text that is now safe to show. Valid until the next call.
  std::string_view push(std::string_view text);
  /// What was held back, when the stream ends for another reason.
  std::string_view finish();
  bool stopped() const { return stopped_; }
  /// The stop string that was found, once `stopped`.
  std::string_view matched() const { return std::string_view(held_).substr(released_, matched_); }

 private:
  std::string_view release(size_t length);

  std::vector<std::string> stops_;
  std::string held_;
  size_t released_ = 0;  ///< So much of `held_` was handed out by the last call.
  size_t matched_ = 0;
  bool stopped_ = false;
};

}  // namespace caravan
