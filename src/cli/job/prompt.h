#pragma once

#include <optional>

#include "cli/flags/flags.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace caravan {

/// At most one of `text`, `file` and `messages_file` is set.
struct PromptOptions {
  std::optional<std::string> text;
  std::optional<std::string> file;
  std::optional<std::string> messages_file;
  bool escapes = false;  ///< Expands backslashes in `text` and `system`.
  bool chat = false;     ///< Sends the text or file as a user's message.
  std::optional<std::string> system;
  std::optional<std::string> template_file;
  EncodeOptions encoding;

  bool uses_template() const { return chat || messages_file; }
};

void add_prompt_flags(Flags& flags, PromptOptions& prompt);
/// Fails unless there is exactly one prompt, naming the `choices`.
void check_prompt_flags(const PromptOptions& prompt, bool has_ids, const char* choices);

/// For what `--chat-template` was given: a file, or a template's own text.
ChatOptions chat_options_for(const std::optional<std::string>& given);

struct Prompt {
  std::string text;
  std::vector<TokenId> tokens;
};

/// Reads, renders and tokenizes what the options name. A prompt that is to run gives its `context`:
/// then a file is read as editors save it, and a text far beyond the context is refused early.
/// Otherwise a file is read byte for byte.
Prompt make_prompt(const PromptOptions& options, const Tokenizer& tokenizer,
                   std::optional<uint32_t> context);

}  // namespace caravan
