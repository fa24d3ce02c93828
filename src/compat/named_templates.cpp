#include "compat/named_templates.h"

#include "base/ascii.h"
#include "compat/words.h"
#include "formats/chat_format.h"

namespace caravan::compat {
namespace {

ChatFormat deepseek3_chat_format() {
  return {.start = "<｜begin▁of▁sentence｜>",
          .user = {"<｜User｜>", ""},
          .assistant = {"<｜Assistant｜>", "<｜end▁of▁sentence｜>"},
          .reply_start = "<｜Assistant｜>",
          .drop_old_reasoning = true};
}

std::optional<ChatFormat> format_named(const std::string& name) {
  if (is_among(name, "llama2,llama2-sys,llama2-sys-bos")) return llama2_chat_format();
  if (name == "llama3") return llama3_chat_format();
  if (name == "deepseek3") return deepseek3_chat_format();
  if (name == "chatml") return chatml_chat_format();
  return std::nullopt;
}

}  // namespace

bool is_template_name(const std::string& value, const Surroundings& surroundings) {
  return format_named(ascii_lower(value)) && !surroundings.exists(value);
}

void choose_template(Line& line, const Given& given) {
  if (line.surroundings.exists(given.value) ||
      given.value.find_first_of("{/") != std::string::npos) {
    return line.add(given, "--chat-template", given.value);
  }
  const std::optional<ChatFormat> format = format_named(ascii_lower(given.value));
  if (!format) given.reject("a file, Jinja text, or one of: llama2, llama3, deepseek3, chatml");
  line.add(given, "--chat-template", to_jinja(*format));
}

void drop_unused_template(Line& line) {
  if (line.command != "run" || line.kinship == Kinship::flags || !line.has("--chat-template") ||
      line.has("--chat") || line.has("--messages")) {
    return;
  }
  line.remove("--chat-template");
  line.note_no_effect({"--chat-template", ""}, "the prompt is continued as it is");
}

}  // namespace caravan::compat
