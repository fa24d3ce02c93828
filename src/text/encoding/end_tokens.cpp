#include "text/encoding/end_tokens.h"

#include <string_view>

namespace caravan {
namespace {

constexpr std::string_view end_spellings[] = {
    "<|endoftext|>", "<|end_of_text|>", "<|eot_id|>",         "<|eom_id|>",
    "<|eot|>",       "<|im_end|>",      "<|ifm|im_end|>",     "<|return|>",
    "<|call|>",      "<|calls|>",       "<|flush|>",          "<|tool_response>",
    "<end_of_turn>", "<turn|>",         "<end_of_utterance>", "<｜end▁of▁sentence｜>",
};

// Ordinary text to some vocabularies: Gemma and Qwen have HTML's `</s>`.
constexpr std::string_view ambiguous_end_spellings[] = {"</s>",  "<eos>", "<EOT>", "▁<EOT>",
                                                        "[EOT]", "[EOS]", "[e~["};

}  // namespace

std::vector<TokenId> find_end_tokens(const TokenTable& tokens) {
  std::vector<TokenId> found;
  for (const std::string_view spelling : end_spellings) {
    if (const auto token = tokens.find(spelling)) found.push_back(*token);
  }
  for (const std::string_view spelling : ambiguous_end_spellings) {
    const auto token = tokens.find(spelling);
    if (token && tokens.type(*token) == TokenType::control) found.push_back(*token);
  }
  // To Phi-3 this ends a turn. To gpt-oss and Solar it only ends the thinking before the answer.
  const auto end = tokens.find("<|end|>");
  if (end && !tokens.find("<|return|>") && !tokens.find("<|flush|>")) found.push_back(*end);
  return found;
}

}  // namespace caravan
