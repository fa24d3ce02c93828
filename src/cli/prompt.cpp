#include "cli/prompt.h"

#include <ctime>

#include "base/utf8.h"
#include "os/files.h"
#include "text/chat_template.h"

namespace caravan {
namespace {

std::string plain_text(const PromptOptions& options, FileReading reading) {
  if (options.text) return *options.text;
  std::string bytes = read_file(*options.file, max_text_file_size);
  return reading == FileReading::as_text ? decode_text(std::move(bytes)) : bytes;
}

ChatRequest conversation(const PromptOptions& options, FileReading reading) {
  if (!options.messages_file) return single_turn(plain_text(options, reading), options.system);
  const std::string& path = *options.messages_file;
  return parse_chat_request(decode_text(read_file(path, max_chat_request_size)), path);
}

}  // namespace

Prompt make_prompt(const PromptOptions& options, const Tokenizer& tokenizer, FileReading reading) {
  if (!options.uses_template()) {
    Prompt prompt{plain_text(options, reading)};
    prompt.tokens = tokenizer.encode(prompt.text, options.encoding);
    return prompt;
  }
  ChatOptions chat;
  if (options.template_file) {
    chat.template_name = *options.template_file;
    chat.template_text = decode_text(read_file(chat.template_name, max_chat_template_size));
  }
  const std::time_t now = std::time(nullptr);
  ::localtime_r(&now, &chat.local_time);
  const MarkedText rendered = render_chat(conversation(options, reading), tokenizer, chat);
  // A template writes the special tokens that it wants.
  return {rendered.text, tokenizer.encode(rendered, {.add_special = false})};
}

}  // namespace caravan
