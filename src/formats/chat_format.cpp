#include "formats/chat_format.h"

#include <fmt/core.h>

#include <string_view>

namespace caravan {
namespace {

// Reads the variables that `to_jinja` sets before it.
constexpr std::string_view chat_format_loop = R"(
{%- set has_system = messages | length > 0 and messages[0].role == 'system' -%}
{%- set system = messages[0].content if has_system else default_system -%}
{%- set opening = '' if system is none else turns.system[0] + system + turns.system[1] -%}
{%- set history = messages[1:] if has_system else messages -%}
{%- set last = namespace(question=-1) -%}
{%- for message in history -%}
  {%- if message.role == 'user' -%}{%- set last.question = loop.index0 -%}{%- endif -%}
{%- endfor -%}
{{- start + opening -}}
{%- for message in history -%}
  {%- if message.role not in turns -%}
    {{- raise_exception('This model has no format for messages of the role ' + message.role) -}}
  {%- endif -%}
  {%- set opened = loop.first and opening and after_system is not none -%}
  {{- after_system if opened else turns[message.role][0] -}}
  {%- set content = message.content or '' -%}
  {%- if drop_old_reasoning and message.role == 'assistant' and loop.index0 < last.question
         and '</think>' in content -%}
    {{- content.split('</think>')[-1].lstrip('\n') -}}
  {%- else -%}
    {{- content -}}
  {%- endif -%}
  {{- turns[message.role][1] -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- reply_start -}}{%- endif -%})";

std::string jinja_literal(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) {
    switch (c) {
      case '\n': literal += "\\n"; break;
      case '\r': literal += "\\r"; break;
      case '\\': literal += "\\\\"; break;
      case '\'': literal += "\\'"; break;
      default: literal += c;
    }
  }
  return literal + "'";
}

std::string jinja_turn(std::string_view role, const ChatFormat::Turn& turn) {
  return fmt::format("'{}': [{}, {}]", role, jinja_literal(turn.before), jinja_literal(turn.after));
}

}  // namespace

std::string to_jinja(const ChatFormat& format) {
  std::string turns = jinja_turn("system", format.system) + ", " + jinja_turn("user", format.user) +
                      ", " + jinja_turn("assistant", format.assistant);
  if (format.tool) turns += ", " + jinja_turn("tool", *format.tool);

  std::string source;
  const auto set = [&](std::string_view variable, const std::string& value) {
    source += fmt::format("{{%- set {} = {} -%}}\n", variable, value);
  };
  set("start", jinja_literal(format.start));
  set("turns", "{" + turns + "}");
  set("reply_start", jinja_literal(format.reply_start));
  set("default_system", format.default_system ? jinja_literal(*format.default_system) : "none");
  set("after_system", format.after_system ? jinja_literal(*format.after_system) : "none");
  set("drop_old_reasoning", format.drop_old_reasoning ? "true" : "false");
  return source.append(chat_format_loop);
}

std::string refusing_jinja(const std::string& reason) {
  return "{{ raise_exception(" + jinja_literal(reason) + ") }}";
}

ChatFormat llama2_chat_format() {
  return {.start = "<s>",
          .system = {"[INST] <<SYS>>\n", "\n<</SYS>>\n\n"},
          .user = {"[INST] ", " [/INST]"},
          .assistant = {" ", " </s><s>"},
          .after_system = ""};
}

ChatFormat llama3_chat_format() {
  ChatFormat format =
      named_role_chat_format("<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>");
  format.start = "<|begin_of_text|>";
  return format;
}

ChatFormat chatml_chat_format() {
  return named_role_chat_format("<|im_start|>", "\n", "<|im_end|>\n");
}

ChatFormat named_role_chat_format(const std::string& before_role, const std::string& after_role,
                                  const std::string& end) {
  const auto turn = [&](const char* role) {
    return ChatFormat::Turn{before_role + role + after_role, end};
  };
  return {.system = turn("system"),
          .user = turn("user"),
          .assistant = turn("assistant"),
          .reply_start = turn("assistant").before};
}

}  // namespace caravan
