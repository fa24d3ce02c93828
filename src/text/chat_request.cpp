#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/utf8.h"
#include "text/chat_template.h"

namespace caravan {
namespace {

/// A place in a request, such as `messages[2].content`, for errors to name.
struct RequestPlace {
  std::string_view source;
  std::string path;

  RequestPlace member(std::string_view key) const {
    return {source, path.empty() ? std::string(key) : fmt::format("{}.{}", path, key)};
  }
  RequestPlace element(size_t index) const { return {source, fmt::format("{}[{}]", path, index)}; }

  void expect(bool holds, const Json& found, std::string_view expected) const {
    if (holds) return;
    fail("{}: {} is {}, but must be {}. Correct the request.", source,
         path.empty() ? "the request" : path,
         found.is_null() ? "missing or null" : printable(to_json_text(found), 40), expected);
  }
};

/// Null if it is missing, since OpenAI's clients treat the two alike.
const Json& request_member(const Json& object, const char* key) {
  static const Json missing;
  const auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

const std::string& request_string(const Json& object, const char* key, const RequestPlace& place) {
  const Json& value = request_member(object, key);
  place.member(key).expect(value.is_string(), value, "a string");
  return value.get_ref<const std::string&>();
}

std::string join_content_parts(const Json& parts, const RequestPlace& place) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    const RequestPlace part = place.element(i);
    part.expect(parts[i].is_object(), parts[i], R"(like {"type": "text", "text": "Hello"})");
    const std::string& type = request_string(parts[i], "type", part);
    if (type != "text" && type != "refusal") {
      fail("{}: {} has the type \"{}\", but Caravan reads only text. Remove that part.",
           part.source, part.path, printable(type));
    }
    text += request_string(parts[i], type.c_str(), part);
  }
  return text;
}

void check_tool_calls(const Json& calls, const RequestPlace& place) {
  place.expect(calls.is_array(), calls, "an array");
  for (size_t i = 0; i < calls.size(); ++i) {
    place.element(i).expect(calls[i].is_object(), calls[i], "an object");
  }
}

// transformers does the same, for templates that ask only whether a key is there.
void drop_null_members(Json& message) {
  Json::object_t kept;
  for (auto& [key, value] : message.get_ref<Json::object_t&>()) {
    if (!value.is_null()) kept.emplace_back(key, std::move(value));
  }
  message = std::move(kept);
}

// Clients and templates know a message's reasoning by three names; transformers aliases them so.
void alias_reasoning(Json& message) {
  for (const char* key : {"reasoning_content", "thinking", "reasoning"}) {
    const Json reasoning = request_member(message, key);
    if (reasoning.is_null()) continue;
    message.emplace("thinking", Json(reasoning));
    message["reasoning_content"] = reasoning;
    return;
  }
}

void normalize_message(Json& message, const RequestPlace& place) {
  place.expect(message.is_object(), message, R"(like {"role": "user", "content": "Hello"})");
  const bool from_assistant = request_string(message, "role", place) == "assistant";
  drop_null_members(message);
  alias_reasoning(message);

  const Json& calls = request_member(message, "tool_calls");
  if (!calls.is_null()) check_tool_calls(calls, place.member("tool_calls"));
  if (calls.empty()) message.erase("tool_calls");  // Some clients send [] with every answer.

  const Json& content = request_member(message, "content");
  if (content.is_array()) {
    message["content"] = join_content_parts(content, place.member("content"));
  } else {
    place.member("content").expect(content.is_string() || (content.is_null() && from_assistant),
                                   content, "a string or an array of text parts");
  }
}

Json take_messages(Json& body, const RequestPlace& place) {
  Json messages = std::move(body["messages"]);
  place.expect(messages.is_array() && !messages.empty(), messages,
               "an array of at least one message");
  for (size_t i = 0; i < messages.size(); ++i) normalize_message(messages[i], place.element(i));
  return messages;
}

Json take_tools(Json& body, const RequestPlace& place) {
  Json tools = std::move(body["tools"]);
  place.expect(tools.is_null() || tools.is_array(), tools, "an array");
  for (size_t i = 0; i < tools.size(); ++i) {
    place.element(i).expect(tools[i].is_object(), tools[i], "an object");
  }
  return tools.empty() ? Json() : std::move(tools);
}

ChatRequest chat_request_from(Json body, const RequestPlace& root) {
  Json variables = std::move(body["chat_template_kwargs"]);
  root.member("chat_template_kwargs")
      .expect(variables.is_null() || variables.is_object(), variables, "an object");
  variables["messages"] = take_messages(body, root.member("messages"));
  variables["tools"] = take_tools(body, root.member("tools"));

  const Json& prompt = request_member(body, "add_generation_prompt");
  root.member("add_generation_prompt")
      .expect(prompt.is_null() || prompt.is_boolean(), prompt, "true or false");
  if (!prompt.is_null()) variables["add_generation_prompt"] = prompt;
  variables.emplace("add_generation_prompt", true);
  for (const char* key : {"documents", "reasoning_effort"}) {
    if (!request_member(body, key).is_null()) variables.emplace(key, std::move(body[key]));
  }
  variables.emplace("documents", nullptr);
  return {std::make_shared<const Json>(std::move(variables))};
}

}  // namespace

ChatRequest parse_chat_request(std::string_view json_text, std::string_view source) {
  if (json_text.size() > max_chat_request_size.count) {
    fail("{} holds {}, but a request may hold {}. Shorten the conversation.", source,
         to_string(Bytes{json_text.size()}), to_string(max_chat_request_size));
  }
  const RequestPlace root{source, ""};
  Json body = parse_json(json_text, source);
  if (body.is_array()) {
    Json messages = std::exchange(body, Json::object());
    body["messages"] = std::move(messages);
  }
  root.expect(body.is_object(), body, "an object with \"messages\", or an array of messages");
  return chat_request_from(std::move(body), root);
}

ChatRequest single_turn(std::string user, std::optional<std::string> system) {
  Json body;
  const auto add = [&](const char* role, std::string& content) {
    body["messages"].push_back({{"role", role}, {"content", std::move(content)}});
  };
  if (system) add("system", *system);
  add("user", user);
  return chat_request_from(std::move(body), {"the prompt", ""});
}

}  // namespace caravan
