#include "server/api/scores.h"

#include <nlohmann/json.hpp>

#include "base/utf8.h"

namespace caravan {
namespace {

Json one_score_json(TokenScore score, const Tokenizer& tokenizer) {
  const std::string bytes = tokenizer.bytes(score.token);
  return {{"token", token_label(score.token, tokenizer)},
          {"logprob", score.log_probability},
          {"bytes", std::vector<uint8_t>(bytes.begin(), bytes.end())}};
}

}  // namespace

std::string token_label(TokenId token, const Tokenizer& tokenizer) {
  std::string bytes = tokenizer.bytes(token);
  if (repair_utf8(bytes) == bytes) return bytes;
  std::string label = "bytes:";
  for (const char byte : bytes) label += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  return label;
}

Json token_scores_json(const AnswerToken& token, const Tokenizer& tokenizer) {
  Json scores =
      one_score_json({token.id.value_or(0), token.log_probability.value_or(0)}, tokenizer);
  Json& alternatives = scores["top_logprobs"] = Json::array();
  for (const TokenScore& other : token.alternatives) {
    alternatives.push_back(one_score_json(other, tokenizer));
  }
  return scores;
}

Json prompt_scores_json(const std::vector<AnswerToken>& prompt, const Tokenizer& tokenizer) {
  Json positions = Json::array();
  for (const AnswerToken& token : prompt) {
    Json scores;
    const auto add = [&](TokenScore score, const Json& rank) {
      scores.emplace(std::to_string(score.token),
                     Json{{"logprob", score.log_probability},
                          {"rank", rank},
                          {"decoded_token", token_label(score.token, tokenizer)}});
    };
    for (const TokenScore& other : token.alternatives) add(other, scores.size() + 1);
    if (token.id && token.log_probability) add({*token.id, *token.log_probability}, nullptr);
    positions.push_back(std::move(scores));
  }
  return positions;
}

}  // namespace caravan
