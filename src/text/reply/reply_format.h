#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/chat_template.h"

namespace caravan {

/// How a model writes a call of the tool `f`.
enum class ToolSyntax {
  hermes,         ///< `<tool_call>{"name": "f", "arguments": {…}}</tool_call>`
  qwen_xml,       ///< `<tool_call><function=f><parameter=a>1</parameter></function></tool_call>`
  llama_json,     ///< `{"name": "f", "parameters": {…}}` as the whole reply
  mistral_array,  ///< `[TOOL_CALLS][{"name": "f", "arguments": {…}}]`
  mistral_args,   ///< `[TOOL_CALLS]f[ARGS]{…}`
  deepseek,  ///< `<｜tool▁call▁begin｜>function<｜tool▁sep｜>f`, and JSON in a code fence
  harmony,   ///< `<|channel|>commentary to=functions.f<|message|>{…}`
};

/// The texts that structure a model's replies. Some are special tokens.
namespace reply_marks {
inline constexpr std::string_view call_open = "<tool_call>";
inline constexpr std::string_view call_close = "</tool_call>";
inline constexpr std::string_view python_tag = "<|python_tag|>";
inline constexpr std::string_view mistral_calls = "[TOOL_CALLS]";
inline constexpr std::string_view mistral_args = "[ARGS]";
inline constexpr std::string_view deepseek_calls_open = "<｜tool▁calls▁begin｜>";
inline constexpr std::string_view deepseek_calls_close = "<｜tool▁calls▁end｜>";
inline constexpr std::string_view deepseek_open = "<｜tool▁call▁begin｜>";
inline constexpr std::string_view deepseek_close = "<｜tool▁call▁end｜>";
inline constexpr std::string_view deepseek_name = "function<｜tool▁sep｜>";
}  // namespace reply_marks

/// How a model's replies hold reasoning and tool calls.
struct ReplyFormat {
  ToolSyntax syntax = ToolSyntax::hermes;
  /// What the template does by itself. `with_tool_instructions` makes up for the rest.
  bool lists_tools = false;
  bool writes_calls = false;
  bool writes_system = false;
  /// Empty if the model does not reason, or does so in a channel.
  std::string think_open;
  std::string think_close;

  /// What starts the first call; empty for `harmony`, and optional for `llama_json`.
  std::string_view calls_open() const;
  /// Whether the text must show control tokens for a parser to see all marks.
  bool needs_special_tokens(const Tokenizer& tokenizer, bool with_tools) const;
};

/// Has the template write a tool call, and looks at how it did. A template that cannot, or whose
/// way is unknown, gets the generic format: `hermes`, taught in the system message.
ReplyFormat detect_reply_format(const Tokenizer& tokenizer, const ChatOptions& options);

/// The conversation as the template can render it. Where the template would drop the tools, the
/// system message describes them; where it would drop calls and results, they become text.
ChatRequest with_tool_instructions(const ChatRequest& request, const ReplyFormat& format);

/// Where in a reply the prompt ends.
enum class ReplyStart { fresh, in_reasoning, in_content };

ReplyStart find_reply_start(const MarkedText& prompt, const ReplyFormat& format);

}  // namespace caravan
