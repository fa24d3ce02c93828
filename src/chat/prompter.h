#pragma once

#include <span>

#include "chat/conversation.h"
#include "text/reply/reply_format.h"

namespace caravan {

struct ChatPrompt {
  std::vector<TokenId> tokens;
  ReplyStart start;
};

/// How one model hears a conversation, and how it replies.
class Prompter {
 public:
  /// Fails if there is no template, or one that cannot write a plain question. The template's clock
  /// stands still from here on, or each turn's prompt might start differently.
  Prompter(Tokenizer tokenizer, ChatOptions options);

  /// Where the template has no system role, `system` leads the first message.
  ChatPrompt prompt(const std::string& system, std::span<const Turn> turns) const;

  const Tokenizer& tokenizer() const { return tokenizer_; }
  const ReplyFormat& replies() const { return replies_; }

 private:
  Tokenizer tokenizer_;
  ChatOptions options_;
  ReplyFormat replies_;
};

}  // namespace caravan
