#include "cli/job/prompt.h"

#include <unistd.h>

#include <array>

#include "base/utf8.h"
#include "cli/job/prompt_length.h"
#include "cli/job/text_file.h"
#include "compat/escapes.h"
#include "engine/chat_turn.h"
#include "os/files.h"

namespace caravan {
namespace {

std::string plain_text(const PromptOptions& options, const Tokenizer& tokenizer,
                       std::optional<uint32_t> context) {
  if (!context) return options.text ? *options.text : read_text_bytes(*options.file);
  if (options.file) refuse_vast_file(*options.file, tokenizer, *context);
  std::string text = options.text ? *options.text : with_line_feeds(read_text_file(*options.file));
  refuse_vast_text(text, tokenizer, *context);
  return text;
}

ChatRequest conversation(const PromptOptions& options, const Tokenizer& tokenizer,
                         std::optional<uint32_t> context) {
  if (!options.messages_file) {
    return single_turn(plain_text(options, tokenizer, context), options.system);
  }
  const std::string& path = *options.messages_file;
  return parse_chat_request(decode_text(read_file(path, max_chat_request_size)), path);
}

}  // namespace

void add_prompt_flags(Flags& flags, PromptOptions& prompt) {
  flags.text("-p,--prompt", "TEXT", "The text", prompt.text);
  flags.text("-f,--file", "FILE", "A file with the text", prompt.file);
  flags.text("--messages", "FILE", "A conversation, as an OpenAI request body",
             prompt.messages_file);
  flags.toggle("--chat", "Sends the text as a user's message, through the chat template",
               prompt.chat);
  flags.text("--system", "TEXT", "A system message for --chat", prompt.system);
  flags.text("--chat-template", "FILE", "A Jinja template, or its text, in place of the model's",
             prompt.template_file);
  flags.toggle("--no-bos", "Adds no special tokens", prompt.encoding.add_special, false);
  flags.toggle("--no-parse-special", "Leaves text such as <s> as text",
               prompt.encoding.parse_special, false);
  flags.toggle("-e,--escape", R"(Expands \n, \r, \t, \', \", \\ and \xHH in -p and --system)",
               prompt.escapes);
  flags.toggle("--no-escape", "Leaves backslashes as they are (the default)", prompt.escapes,
               false);
  flags.then([&prompt] {
    if (prompt.escapes && prompt.text) prompt.text = expand_escapes(*prompt.text);
    if (prompt.escapes && prompt.system) prompt.system = expand_escapes(*prompt.system);
  });
}

void check_prompt_flags(const PromptOptions& prompt, bool has_ids, const char* choices) {
  const std::array given{prompt.text.has_value(), prompt.file.has_value(),
                         prompt.messages_file.has_value(), has_ids};
  if (std::ranges::count(given, true) != 1)
    fail_as(ErrorKind::usage, "give exactly one of {}.", choices);
  if (prompt.chat && !prompt.text && !prompt.file)
    fail_as(ErrorKind::usage, "--chat needs -p or -f.");
  if (prompt.system && !prompt.chat) fail_as(ErrorKind::usage, "--system requires --chat.");
  if (prompt.template_file && !prompt.uses_template()) {
    fail_as(ErrorKind::usage, "--chat-template needs --chat or --messages.");
  }
}

ChatOptions chat_options_for(const std::optional<std::string>& given) {
  if (!given) return {};
  const auto holds = [&](const char* part) { return given->find(part) != std::string::npos; };
  if ((holds("{{") || holds("{%")) && ::access(given->c_str(), F_OK) != 0) {
    return {.template_text = given};
  }
  return {decode_text(read_file(*given, max_chat_template_size)), *given};
}

Prompt make_prompt(const PromptOptions& options, const Tokenizer& tokenizer,
                   std::optional<uint32_t> context) {
  if (!options.uses_template()) {
    Prompt prompt{plain_text(options, tokenizer, context)};
    prompt.tokens = tokenizer.encode(prompt.text, options.encoding);
    return prompt;
  }
  const ChatOptions chat = dated_now(chat_options_for(options.template_file));
  const MarkedText rendered =
      render_chat(conversation(options, tokenizer, context), tokenizer, chat);
  if (context) refuse_vast_text(rendered.text, tokenizer, *context);
  // A template writes the special tokens that it wants.
  return {rendered.text, tokenizer.encode(rendered, {.add_special = false})};
}

}  // namespace caravan
