#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <utility>

#include "text/reply/reply_format.h"

namespace caravan {
namespace {

std::string example_call(ToolSyntax syntax) {
  switch (syntax) {
    case ToolSyntax::deepseek:
      return fmt::format("{}{}{}NAME\n```json\nARGUMENTS\n```{}{}",
                         reply_marks::deepseek_calls_open, reply_marks::deepseek_open,
                         reply_marks::deepseek_name, reply_marks::deepseek_close,
                         reply_marks::deepseek_calls_close);
    case ToolSyntax::qwen_xml:
      return "<tool_call>\n<function=NAME>\n<parameter=KEY>\nVALUE\n</parameter>\n</function>\n"
             "</tool_call>";
    case ToolSyntax::llama_json: return R"({"name": "NAME", "parameters": ARGUMENTS})";
    case ToolSyntax::mistral_array:
      return R"([TOOL_CALLS][{"name": "NAME", "arguments": ARGUMENTS}])";
    case ToolSyntax::mistral_args: return "[TOOL_CALLS]NAME[ARGS]ARGUMENTS";
    case ToolSyntax::harmony: return "<|channel|>commentary to=functions.NAME<|message|>ARGUMENTS";
    case ToolSyntax::hermes: break;
  }
  return "<tool_call>\n{\"name\": \"NAME\", \"arguments\": ARGUMENTS}\n</tool_call>";
}

std::string describe_tools(const Json& tools, ToolSyntax syntax) {
  std::string text = "You can call these tools:\n";
  for (const Json& tool : tools) text += to_json_text(tool.value("function", tool)) + "\n";
  return text + "\nTo call one, write this, where ARGUMENTS is a JSON object:\n" +
         example_call(syntax) + "\nIf no tool is needed, just answer.";
}

std::string generic_call(const Json& call) {
  const Json function = call.value("function", call);
  if (!function.is_object()) return {};
  const Json arguments = function.value("arguments", Json::object());
  return fmt::format(
      "<tool_call>\n{{\"name\": {}, \"arguments\": {}}}\n</tool_call>",
      to_json_text(function.value("name", Json(""))),
      arguments.is_string() ? arguments.get<std::string>() : to_json_text(arguments));
}

/// Results become the user's words, in one turn, since many templates insist that roles alternate.
Json with_calls_as_text(const Json& messages) {
  Json turns = Json::array();
  bool after_result = false;
  for (Json message : messages) {
    const bool is_result = message["role"] == "tool";
    std::string content = message.value("content", "");
    for (const Json& call : message.value("tool_calls", Json::array())) {
      content += (content.empty() ? "" : "\n") + generic_call(call);
    }
    if (message.erase("tool_calls") > 0) message["content"] = content;
    if (is_result) {
      content = fmt::format("<tool_response>\n{}\n</tool_response>", content);
      message = {{"role", "user"}, {"content", content}};
    }
    if (after_result && message["role"] == "user") {
      turns.back()["content"].get_ref<std::string&>() += "\n" + content;
    } else {
      turns.push_back(std::move(message));
      after_result = is_result;
    }
  }
  return turns;
}

void add_instructions(Json& messages, const std::string& instructions, bool system_role) {
  Json& first = messages.front();
  if (first["role"] == "system") {
    first["content"] = first.value("content", "") + "\n\n" + instructions;
  } else if (system_role) {
    messages.insert(messages.begin(), Json{{"role", "system"}, {"content", instructions}});
  } else {
    first["content"] = instructions + "\n\n" + first.value("content", "");
  }
}

}  // namespace

ChatRequest with_tool_instructions(const ChatRequest& request, const ReplyFormat& format) {
  if (format.lists_tools && format.writes_calls) return request;
  Json variables = *request.variables;
  if (!format.writes_calls) variables["messages"] = with_calls_as_text(variables["messages"]);
  if (const Json tools = std::exchange(variables["tools"], nullptr); !tools.is_null()) {
    add_instructions(variables["messages"], describe_tools(tools, format.syntax),
                     format.writes_system);
  }
  return {std::make_shared<const Json>(std::move(variables))};
}

}  // namespace caravan
