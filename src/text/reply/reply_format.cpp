#include "text/reply/reply_format.h"

#include <optional>
#include <utility>

#include "base/error.h"
#include "text/reply/scanning.h"

namespace caravan {
namespace {

constexpr std::string_view probe_tools = R"([{"type": "function", "function": {
  "name": "probe_name", "description": "probe_purpose", "parameters": {"type": "object",
  "properties": {"probe_key": {"type": "string", "description": "A key."}},
  "required": ["probe_key"]}}}])";
constexpr std::string_view probe_question = R"({"role": "user", "content": "Hello"})";
constexpr std::string_view probe_call = R"({"role": "assistant", "content": "", "tool_calls": [
  {"id": "a1b2c3d4e", "type": "function", "function": {"name": "probe_name",
   "arguments": "{\"probe_key\": \"probe_value\"}"}}]},
  {"role": "tool", "tool_call_id": "a1b2c3d4e", "name": "probe_name", "content": "probe_result"})";

/// Without white space; empty if the template fails.
std::string render_probe(const std::string& body, const Tokenizer& tokenizer,
                         const ChatOptions& options) {
  try {
    std::string text = render_chat(parse_chat_request(body, "a probe"), tokenizer, options).text;
    std::erase_if(text, is_blank);
    return text;
  } catch (const Error&) {
    return {};
  }
}

bool holds_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::optional<ToolSyntax> syntax_shown_in(std::string_view rendered) {
  constexpr std::pair<std::string_view, ToolSyntax> signs[] = {
      {"to=functions.probe_name<|channel|>", ToolSyntax::harmony},
      {"<|channel|>commentaryto=functions.probe_name", ToolSyntax::harmony},
      {"<tool_call><function=probe_name><parameter=probe_key>", ToolSyntax::qwen_xml},
      {R"(<tool_call>{"name":"probe_name")", ToolSyntax::hermes},
      {R"([TOOL_CALLS][{"name":"probe_name")", ToolSyntax::mistral_array},
      {"[TOOL_CALLS]probe_name[", ToolSyntax::mistral_args},
      {"function<｜tool▁sep｜>probe_name```json", ToolSyntax::deepseek},
      {R"(<|end_header_id|>{"name":"probe_name","parameters":)", ToolSyntax::llama_json},
  };
  for (const auto& [sign, syntax] : signs) {
    if (holds_text(rendered, sign)) return syntax;
  }
  return std::nullopt;
}

}  // namespace

std::string_view ReplyFormat::calls_open() const {
  switch (syntax) {
    case ToolSyntax::hermes:
    case ToolSyntax::qwen_xml: return reply_marks::call_open;
    case ToolSyntax::llama_json: return reply_marks::python_tag;
    case ToolSyntax::mistral_array:
    case ToolSyntax::mistral_args: return reply_marks::mistral_calls;
    case ToolSyntax::deepseek: return reply_marks::deepseek_calls_open;
    case ToolSyntax::harmony: break;
  }
  return {};
}

bool ReplyFormat::needs_special_tokens(const Tokenizer& tokenizer, bool with_tools) const {
  const auto is_hidden = [&](std::string_view mark) {
    const std::optional<TokenId> token = mark.empty() ? std::nullopt : tokenizer.find(mark);
    return token && tokenizer.is_control(*token);
  };
  return syntax == ToolSyntax::harmony || is_hidden(think_close) ||
         (with_tools && is_hidden(calls_open()));
}

ReplyFormat detect_reply_format(const Tokenizer& tokenizer, const ChatOptions& options) {
  const auto with_tools = [&](const std::string& messages) {
    return render_probe(fmt::format(R"({{"tools": {}, "messages": [{}]}})", probe_tools, messages),
                        tokenizer, options);
  };
  ReplyFormat format;
  const std::string called = with_tools(fmt::format("{}, {}", probe_question, probe_call));
  if (const std::optional<ToolSyntax> syntax = syntax_shown_in(called)) {
    format.syntax = *syntax;
    format.writes_calls = true;
    format.lists_tools = holds_text(with_tools(std::string(probe_question)), "probe_purpose");
  }
  const std::string ruled =
      fmt::format(R"([{{"role": "system", "content": "probe_rule"}}, {}])", probe_question);
  format.writes_system = holds_text(render_probe(ruled, tokenizer, options), "probe_rule");
  const std::string& source =
      options.template_text ? *options.template_text : tokenizer.settings().chat_template;
  for (const auto& [open, close] : {std::pair("<think>", "</think>"), {"[THINK]", "[/THINK]"}}) {
    if (!holds_text(source, open) && !holds_text(source, close) && !tokenizer.find(close)) continue;
    format.think_open = open;
    format.think_close = close;
    if (holds_text(source, close)) break;
  }
  return format;
}

ReplyStart find_reply_start(const MarkedText& prompt, const ReplyFormat& format) {
  // Only what the template wrote last counts: a user may end a question with "<think>".
  const size_t own = prompt.literal.empty() ? 0 : prompt.literal.back().end;
  const std::string_view tail = trim_end(std::string_view(prompt.text).substr(own));
  if (format.think_open.empty()) return ReplyStart::fresh;
  if (tail.ends_with(format.think_open)) return ReplyStart::in_reasoning;
  return tail.ends_with(format.think_close) ? ReplyStart::in_content : ReplyStart::fresh;
}

}  // namespace caravan
