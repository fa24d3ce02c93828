#pragma once

#include "server/api/batch.h"

namespace caravan {

inline constexpr Bytes max_held_text = mebibytes(16);

/// Counts what a reply holds until it is sent, and fails beyond the limits: with a context that
/// shifts, it might never end.
class HeldReply {
 public:
  /// A token and each of its alternatives are a score. `other_way` ends the advice.
  HeldReply(size_t most_scores, const char* other_way)
      : most_scores_(most_scores), other_way_(other_way) {}

  void add(const AnswerToken& token);
  /// For text that follows the token that it belongs to.
  void add_text(size_t bytes);
  void remove(const std::vector<AnswerToken>& tokens);

 private:
  size_t most_scores_;
  const char* other_way_;
  size_t scores_ = 0;
  size_t bytes_ = 0;
};

}  // namespace caravan
