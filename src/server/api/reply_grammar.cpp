#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "sample/grammar/limits.h"
#include "sample/grammar/network.h"
#include "server/api/generation_fields.h"
#include "server/api/tools.h"

namespace caravan {
namespace {

/// The parts of one grammar. It fails as soon as they are too large together, so that a short
/// request cannot have hundreds of large ones compiled first.
class ToolGrammarParts {
 public:
  void add(Grammar part) {
    states_ += part.network().nodes.size();
    if (states_ > grammar::max_grammar_nodes) {
      fail(
          "the grammar of `tools` needs more than {} states. Give fewer, or smaller counts and "
          "lengths.",
          grammar::max_grammar_nodes);
    }
    parts_.push_back(std::move(part));
  }
  std::span<const Grammar> all() const { return parts_; }

 private:
  std::vector<Grammar> parts_;
  size_t states_ = 0;
};

Grammar enclosed(std::string_view before, const Grammar& inside, std::string_view after = {}) {
  if (after.empty()) return Grammar::sequence({Grammar::literal(before), inside});
  return Grammar::sequence({Grammar::literal(before), inside, Grammar::literal(after)});
}

Grammar json_arguments(const Tool& tool) {
  Json schema = tool.parameters ? tool.parameters.json() : Json{{"additionalProperties", false}};
  schema["type"] = "object";
  return schema_grammar(schema, tool.parameters);
}

void refuse_other_keywords(const Field& schema, std::initializer_list<std::string_view> enforced) {
  constexpr std::string_view notes[] = {"type", "title", "description", "default", "examples"};
  for (const auto& keyword : schema.json().items()) {
    if (std::ranges::count(enforced, keyword.key()) + std::ranges::count(notes, keyword.key()) ==
        0) {
      schema[keyword.key()].refuse("cannot be enforced in this model's XML tool calls. Remove it.",
                                   "unsupported_schema");
    }
  }
}

/// A value and the mark that ends it. Text stands bare, and all else as JSON.
Grammar xml_value(const Field& schema, const Json& parameters) {
  const Grammar close = Grammar::literal("\n</parameter>");
  if (!is_text_schema(schema.json())) {
    Json whole = schema.json();
    for (const char* key : {"$defs", "definitions"}) {
      if (whole.is_object() && parameters.contains(key)) whole[key] = parameters[key];
    }
    return Grammar::sequence({schema_grammar(whole, schema), close});
  }
  if (schema["enum"] || schema["const"]) {
    refuse_other_keywords(schema, {"enum", "const"});
    std::vector<std::string> texts;
    for (const Field& one :
         schema["const"] ? std::vector{schema["const"]} : schema["enum"].elements()) {
      if (one.json().is_string()) texts.push_back(one.text());
    }
    return Grammar::sequence({Grammar::choices(texts), close});
  }
  refuse_other_keywords(schema, {"minLength", "maxLength", "anyOf"});
  const int64_t least = schema["minLength"].integer(0, INT32_MAX).value_or(0);
  const std::optional<int64_t> most = schema["maxLength"].integer(least, INT32_MAX);
  if (least == 0 && !most) return Grammar::text_until("</parameter>");
  const std::string pattern =
      fmt::format("[^<]{{{},{}}}", least, most ? std::to_string(*most) : "");
  return Grammar::sequence({Grammar::regex(pattern), close});
}

Grammar xml_arguments(const Tool& tool) {
  refuse_other_keywords(tool.parameters, {"properties", "required", "additionalProperties", "$defs",
                                          "definitions", "$schema"});
  const Field properties = tool.parameters["properties"];
  std::vector<std::string> required;
  for (const Field& name : tool.parameters["required"].elements()) {
    if (!properties[name.text()]) name.expected("one of `properties`");
    required.push_back(name.text());
  }
  ToolGrammarParts parts;
  for (const auto& property : properties.json().items()) {
    const Grammar value = xml_value(properties[property.key()], tool.parameters.json());
    const bool needed = std::ranges::count(required, property.key()) > 0;
    parts.add(enclosed(fmt::format("<parameter={}>\n", property.key()), value, "\n")
                  .repeated(needed ? 1 : 0, 1));
  }
  parts.add(Grammar::literal("</function>\n</tool_call>"));
  return Grammar::sequence(parts.all());
}

/// One call, without the mark that opens the first.
Grammar call_grammar(ToolSyntax syntax, const Tool& tool) {
  const std::string named = fmt::format(R"({{"name": "{}", )", tool.name);
  if (syntax == ToolSyntax::qwen_xml) {
    return enclosed("\n<function=" + tool.name + ">\n", xml_arguments(tool));
  }
  const Grammar arguments = json_arguments(tool);
  switch (syntax) {
    case ToolSyntax::llama_json: return enclosed(named + R"("parameters": )", arguments, "}");
    case ToolSyntax::mistral_array: return enclosed(named + R"("arguments": )", arguments, "}");
    case ToolSyntax::mistral_args: return enclosed(tool.name + "[ARGS]", arguments);
    case ToolSyntax::deepseek:
      return enclosed(fmt::format("{}{}{}\n```json\n", reply_marks::deepseek_open,
                                  reply_marks::deepseek_name, tool.name),
                      arguments, fmt::format("\n```{}", reply_marks::deepseek_close));
    case ToolSyntax::harmony:
      return enclosed(
          "<|channel|>commentary to=functions." + tool.name + " <|constrain|>json<|message|>",
          arguments);
    default: return enclosed("\n" + named + R"("arguments": )", arguments, "}\n</tool_call>");
  }
}

/// All calls, likewise.
Grammar calls_grammar(ToolSyntax syntax, const ToolWishes& tools) {
  ToolGrammarParts alternatives;
  for (const Tool& tool : tools.callable) alternatives.add(call_grammar(syntax, tool));
  Grammar one = Grammar::any_of(alternatives.all());
  const auto parted_by = [&](std::string_view separator) {
    return tools.parallel ? Grammar::sequence({one, enclosed(separator, one).repeated(0)}) : one;
  };
  switch (syntax) {
    case ToolSyntax::hermes:
    case ToolSyntax::qwen_xml: return parted_by("\n<tool_call>");
    case ToolSyntax::mistral_args: return parted_by(reply_marks::mistral_calls);
    case ToolSyntax::mistral_array:
      return Grammar::sequence({Grammar::white_space(1), enclosed("[", parted_by(", "), "]")});
    case ToolSyntax::deepseek:
      return Grammar::sequence(
          {parted_by("\n"), Grammar::literal(reply_marks::deepseek_calls_close)});
    default: return one;  // These templates take only one call in a turn.
  }
}

Grammar text_without_calls(const ReplyFormat& format) {
  if (format.syntax == ToolSyntax::llama_json) return Grammar::regex(R"([^{\s][\s\S]*)");
  return Grammar::text_without(format.syntax == ToolSyntax::harmony ? "<|" : format.calls_open());
}

Grammar after_reasoning(const ReplyFormat& format, ReplyStart start, const Grammar& rest) {
  if (start == ReplyStart::in_content) return rest;
  if (format.syntax == ToolSyntax::harmony) {
    const Grammar analysis = enclosed("<|channel|>analysis<|message|>",
                                      Grammar::text_until("<|end|>"), "<|start|>assistant");
    return Grammar::sequence({analysis.repeated(0, 1), rest});
  }
  if (format.think_open.empty()) return rest;
  const Grammar thoughts =
      Grammar::sequence({Grammar::text_until(format.think_close), Grammar::white_space()});
  return Grammar::sequence({start == ReplyStart::in_reasoning
                                ? thoughts
                                : enclosed(format.think_open, thoughts).repeated(0, 1),
                            rest});
}

}  // namespace

std::optional<Grammar> reply_grammar(const ReplyFormat& format, ReplyStart start,
                                     const ToolWishes& tools,
                                     const std::optional<Grammar>& answer) {
  using Mode = ToolWishes::Mode;
  const bool binds_tools = tools.restricted || std::ranges::any_of(tools.callable, &Tool::strict) ||
                           (!tools.callable.empty() && tools.mode != Mode::automatic);
  if (!answer && !binds_tools) return std::nullopt;

  std::vector<Grammar> endings;
  if (tools.mode != Mode::required) {
    const Grammar text = answer ? *answer : text_without_calls(format);
    const bool needs_header = format.syntax == ToolSyntax::harmony && start == ReplyStart::fresh;
    endings.push_back(needs_header ? enclosed("<|channel|>final<|message|>", text) : text);
  }
  if (tools.mode != Mode::none && !tools.callable.empty()) {
    const Grammar calls = calls_grammar(format.syntax, tools);
    if (format.syntax == ToolSyntax::harmony || format.syntax == ToolSyntax::llama_json) {
      endings.push_back(calls);
    } else if (tools.mode == Mode::automatic && !answer) {
      endings.push_back(Grammar::sequence({Grammar::text_until(format.calls_open()), calls}));
    } else {
      endings.push_back(enclosed(format.calls_open(), calls));
    }
  }
  return after_reasoning(format, start, Grammar::any_of(endings));
}

}  // namespace caravan
