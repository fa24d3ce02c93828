#include "server/api/response_request.h"

#include <nlohmann/json.hpp>

namespace caravan {
namespace {

std::string item_text(const Field& content) {
  if (content.json().is_string()) return content.text();
  std::string text;
  for (const Field& part : content.elements()) {
    const size_t type = part["type"].choice(
        {"input_text", "output_text", "text", "reasoning_text", "summary_text", "refusal"});
    text += part[type == 5 ? "refusal" : "text"].text();
  }
  return text;
}

/// Reasoning, a message and calls are items of their own here, but one turn to a template.
Json& assistant_turn(Json& messages) {
  if (messages.empty() || messages.back()["role"] != "assistant") {
    messages.push_back({{"role", "assistant"}, {"content", ""}});
  }
  return messages.back();
}

void add_input_message(const Field& item, Json& messages) {
  // Both join the instructions, as many templates take only one system message.
  const std::string role = item["role"].text() == "developer" ? "system" : item["role"].text();
  if (!item["content"]) item["content"].expected("a string or an array of text parts");
  const std::string text = item_text(item["content"]);
  if (role == "assistant") {
    assistant_turn(messages)["content"].get_ref<std::string&>() += text;
  } else if (role == "system" && !messages.empty() && messages.back()["role"] == "system") {
    messages.back()["content"].get_ref<std::string&>() += "\n\n" + text;
  } else {
    messages.push_back({{"role", role}, {"content", text}});
  }
}

void add_input_item(const Field& item, Json& messages) {
  switch (item["type"].choice({"message", "function_call", "function_call_output", "reasoning"})) {
    case 0: return add_input_message(item, messages);
    case 1:
      return assistant_turn(messages)["tool_calls"].push_back(
          {{"id", item["call_id"].text()},
           {"type", "function"},
           {"function", {{"name", item["name"].text()}, {"arguments", item["arguments"].text()}}}});
    case 2:
      return messages.push_back({{"role", "tool"},
                                 {"tool_call_id", item["call_id"].text()},
                                 {"content", item_text(item["output"])}});
    default:
      if (const std::string text = item_text(item["content"]); !text.empty()) {
        assistant_turn(messages)["reasoning_content"] = text;
      }
  }
}

Json response_conversation(RequestFields& fields) {
  Json messages = Json::array();
  if (const Field instructions = fields["instructions"]) {
    messages.push_back({{"role", "system"}, {"content", instructions.text()}});
  }
  const Field input = fields["input"];
  if (input.json().is_string()) {
    messages.push_back({{"role", "user"}, {"content", input.text()}});
  } else {
    if (!input.json().is_array() || input.json().empty())
      input.expected("a string or an array of items");
    for (const Field& item : input.elements()) add_input_item(item, messages);
  }
  Json chat = {{"messages", std::move(messages)},
               {"reasoning_effort", fields["reasoning"]["effort"].json()}};
  for (const Field& tool : fields["tools"].elements()) {
    Json function = Json::object();
    for (const char* key : {"name", "description", "parameters"}) {
      if (tool[key]) function[key] = tool[key].json();
    }
    chat["tools"].push_back({{"type", "function"},
                             {"function", tool["function"] ? tool["function"].json() : function}});
  }
  return chat;
}

Json repeated_settings(RequestFields& fields, const SamplerSettings& sampling) {
  Json settings = {{"instructions", nullptr},
                   {"max_output_tokens", nullptr},
                   {"metadata", Json::object()},
                   {"parallel_tool_calls", true},
                   {"reasoning", nullptr},
                   {"temperature", parse_json(fmt::format("{}", sampling.temperature), "a number")},
                   {"text", {{"format", {{"type", "text"}}}}},
                   {"tool_choice", "auto"},
                   {"tools", Json::array()},
                   {"top_p", parse_json(fmt::format("{}", sampling.top_p), "a number")}};
  for (const auto& setting : settings.items()) {
    if (const Field given = fields[setting.key()]) setting.value() = given.json();
  }
  for (Json& tool : settings["tools"]) {
    tool.emplace("parameters", nullptr);
    tool.emplace("strict", false);
  }
  settings["store"] = false;
  return settings;
}

}  // namespace

ResponseOrder read_response_request(RequestFields& fields, const ApiCall& call) {
  for (const char* key : {"previous_response_id", "conversation"}) {
    if (!fields[key]) continue;
    fields[key].refuse("is not supported, as nothing is stored. Send all items in `input`.",
                       "unsupported_parameter");
  }
  const Field top = fields["top_logprobs"];
  ResponseOrder order{read_generation(fields, call.model)};
  GenerationRequest& settings = order.generation.settings;
  const Field text = fields["text"];
  read_output_format(text["format"], text["format"]["schema"], settings.sampling);
  text["verbosity"].choice({"medium"});
  // Either way, too long an input is refused.
  fields["truncation"].choice({"disabled", "auto"});
  const auto alternatives = static_cast<uint32_t>(top.integer(0, max_alternatives).value_or(0));
  if (alternatives > 0) settings.logprobs = alternatives;
  for (const Field& extra : fields["include"].elements()) {
    if (extra.text() == "message.output_text.logprobs") settings.logprobs = alternatives;
  }
  order.reading = prepare_conversation(response_conversation(fields), fields["input"], fields, call,
                                       order.generation);
  order.settings = to_json_text(repeated_settings(fields, settings.sampling));
  return order;
}

}  // namespace caravan
