#include "server/api/tools.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>

namespace caravan {
namespace {

constexpr size_t max_tools = 512;
constexpr size_t max_tool_parameters = 256;
constexpr size_t max_tool_name_length = 128;

Field function_of(const Field& tool) {
  tool["type"].choice({"function"});
  return tool["function"] ? tool["function"] : tool;
}

Tool read_tool(const Field& tool) {
  const Field function = function_of(tool);
  const std::string& name = function["name"].text();
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c > 127 ||
           std::string_view("_-.:/").find(c) != std::string::npos;
  };
  if (name.empty() || name.size() > max_tool_name_length || !std::ranges::all_of(name, is_plain)) {
    function["name"].expected(
        fmt::format("up to {} letters, digits and any of _-.:/", max_tool_name_length));
  }
  const Field parameters = function["parameters"];
  if (parameters && !parameters.json().is_object()) parameters.expected("a JSON schema");
  parameters["properties"].limit_size(max_tool_parameters);
  return {name, parameters, function["strict"].flag(false)};
}

void keep_only(const std::vector<Field>& chosen, ToolWishes& wishes) {
  std::vector<Tool> kept;
  for (const Field& one : chosen) {
    const Field name = function_of(one)["name"];
    const auto tool = std::ranges::find(wishes.callable, name.text(), &Tool::name);
    if (tool == wishes.callable.end()) name.expected("the name of one of `tools`");
    if (std::ranges::count(kept, tool->name, &Tool::name) == 0) kept.push_back(*tool);
  }
  wishes.restricted = kept.size() < wishes.callable.size();
  wishes.callable = std::move(kept);
}

void read_tool_choice(const Field& choice, ToolWishes& wishes) {
  using Mode = ToolWishes::Mode;
  if (!choice.json().is_object()) {
    wishes.mode = static_cast<Mode>(choice.choice({"auto", "required", "none"}));
  } else if (choice["type"].choice({"function", "allowed_tools"}) == 0) {
    wishes.mode = Mode::required;
    wishes.parallel = false;
    keep_only({choice}, wishes);
  } else {
    const Field allowed = choice["allowed_tools"] ? choice["allowed_tools"] : choice;
    wishes.mode = static_cast<Mode>(allowed["mode"].choice({"auto", "required"}));
    keep_only(allowed["tools"].elements(), wishes);
  }
  if (wishes.callable.empty() && wishes.mode == Mode::required) {
    choice.refuse("requires a call, but there are no `tools`. Give some.");
  }
}

}  // namespace

bool is_text_schema(const Json& schema) {
  if (!schema.is_object()) return false;
  const auto holds = [&](const char* key, const Json& wanted) {
    const Json list = schema.value(key, Json());
    return std::find(list.begin(), list.end(), wanted) != list.end();
  };
  return holds("type", "string") || holds("anyOf", {{"type", "string"}});
}

std::vector<ToolSignature> ToolWishes::signatures() const {
  std::vector<ToolSignature> signatures;
  if (mode == Mode::none) return signatures;
  for (const Tool& tool : callable) {
    ToolSignature& signature = signatures.emplace_back(ToolSignature{tool.name});
    for (const auto& property : tool.parameters["properties"].json().items()) {
      if (is_text_schema(property.value())) signature.text_parameters.push_back(property.key());
    }
  }
  return signatures;
}

ToolWishes read_tools(RequestFields& fields) {
  ToolWishes wishes{.parallel = fields["parallel_tool_calls"].flag(true)};
  const Field tools = fields["tools"];
  tools.limit_size(max_tools);
  for (const Field& tool : tools.elements()) wishes.callable.push_back(read_tool(tool));
  read_tool_choice(fields["tool_choice"], wishes);
  return wishes;
}

}  // namespace caravan
