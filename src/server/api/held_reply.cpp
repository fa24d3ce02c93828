#include "server/api/held_reply.h"

namespace caravan {
namespace {

size_t scores_of(const AnswerToken& token) {
  return token.log_probability ? 1 + token.alternatives.size() : 0;
}

// Even a token without text takes room.
size_t text_bytes_of(const AnswerToken& token) { return (token.id ? 1 : 0) + token.text.size(); }

}  // namespace

void HeldReply::add(const AnswerToken& token) {
  add_text(text_bytes_of(token));
  scores_ += scores_of(token);
  if (scores_ <= most_scores_) return;
  fail("the reply would hold more than {} log probabilities at once. Ask for fewer, or {}.",
       most_scores_, other_way_);
}

void HeldReply::add_text(size_t bytes) {
  bytes_ += bytes;
  if (bytes_ <= max_held_text.count) return;
  fail("the reply would hold more than {} of text at once. Ask for less, or {}.",
       to_string(max_held_text), other_way_);
}

void HeldReply::remove(const std::vector<AnswerToken>& tokens) {
  for (const AnswerToken& token : tokens) {
    scores_ -= scores_of(token);
    bytes_ -= text_bytes_of(token);
  }
}

}  // namespace caravan
