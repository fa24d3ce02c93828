#include "chat/prompter.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "engine/chat_turn.h"

namespace caravan {

Prompter::Prompter(Tokenizer tokenizer, ChatOptions options)
    : tokenizer_(std::move(tokenizer)), options_(dated_now(std::move(options))) {
  if (!options_.template_text && tokenizer_.settings().chat_template.empty()) {
    fail(
        "this model has no chat template, so it is probably not made for chat. Take its Instruct "
        "or Chat version, give --chat-template FILE, or continue a text with `caravan run`.");
  }
  render_chat(single_turn("Hello"), tokenizer_, options_);
  replies_ = detect_reply_format(tokenizer_, options_);
}

ChatPrompt Prompter::prompt(const std::string& system, std::span<const Turn> turns) const {
  Json messages = as_messages(replies_.writes_system ? system : "", turns);
  if (!replies_.writes_system && !system.empty()) {
    messages[0]["content"] = system + "\n\n" + turns.front().message;
  }
  const MarkedText text =
      render_chat(parse_chat_request(to_json_text(messages), "the chat"), tokenizer_, options_);
  return {tokenizer_.encode(text, {.add_special = false}), find_reply_start(text, replies_)};
}

}  // namespace caravan
