#include "chat/saved_chat.h"

#include <nlohmann/json.hpp>

#include <filesystem>

#include "base/error.h"
#include "base/utf8.h"
#include "os/files.h"
#include "text/chat_template.h"

namespace caravan {
namespace {

constexpr const char* saved_chat_format = "caravan-chat";
constexpr int saved_chat_version = 1;

std::string read_chat_text(const std::string& path) {
  return decode_text(read_file(path, max_chat_request_size));
}

bool is_saved_chat(const Json& body) {
  return body.contains("format") && body["format"] == saved_chat_format;
}

void check_version(const Json& body, const std::string& path) {
  if (!is_saved_chat(body)) return;
  const Json version = body.value("version", Json());
  if (version == saved_chat_version || version == std::to_string(saved_chat_version)) return;
  fail("{} is a saved chat of version {}, but this Caravan reads version {}. Use a newer one.",
       path, printable(to_json_text(version), 20), saved_chat_version);
}

// A slip of the hand, as in `/save model.gguf`, must not cost a file.
bool may_replace(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || std::filesystem::is_empty(path, error)) {
    return true;
  }
  try {
    return is_saved_chat(parse_json(read_chat_text(path), path));
  } catch (const Error&) {
    return false;
  }
}

std::string text_member(const Json& message, const char* key) {
  return message.contains(key) && message[key].is_string() ? message[key].get<std::string>() : "";
}

Conversation from_messages(const Json& messages, const std::string& path) {
  Conversation conversation;
  std::vector<Turn>& turns = conversation.turns;
  const auto awaits_reply = [&] { return !turns.empty() && !turns.back().reply; };
  for (size_t i = 0; i < messages.size(); ++i) {
    const Json& message = messages[i];
    const std::string role = text_member(message, "role");
    const char* expected = awaits_reply() ? "assistant" : "user";
    if (i == 0 && (role == "system" || role == "developer")) {
      conversation.system = text_member(message, "content");
    } else if (role != expected) {
      fail("{}: messages[{}] has the role \"{}\", but a chat needs \"{}\" there. Remove it.", path,
           i, printable(role), expected);
    } else if (message.contains("tool_calls")) {
      fail("{}: messages[{}] calls tools, which a chat does not have. Remove the calls.", path, i);
    } else if (awaits_reply()) {
      turns.back().reply = text_member(message, "content");
      turns.back().reasoning = text_member(message, "reasoning_content");
    } else {
      turns.push_back({text_member(message, "content")});
    }
  }
  if (awaits_reply()) {
    fail("{} ends with a message that has no reply. Remove it, and send it in the chat.", path);
  }
  return conversation;
}

}  // namespace

void save_chat(const Conversation& conversation, const std::string& model,
               const std::string& path) {
  const Json body = {{"format", saved_chat_format},
                     {"version", saved_chat_version},
                     {"model", model},
                     {"messages", as_messages(conversation.system, conversation.turns)}};
  if (body["messages"].empty()) fail("the chat is empty, so there is nothing to save.");
  const std::string text = body.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  if (text.size() > max_chat_request_size.count) {
    fail("the chat takes {}, but a saved one may take {}. Start another with /reset.",
         to_string(Bytes{text.size()}), to_string(max_chat_request_size));
  }
  if (!may_replace(path)) {
    fail("{} exists, and is not a saved chat. Choose another name, or delete it.", path);
  }
  OutputFile file(path);
  file.append(std::as_bytes(std::span(text)));
  file.commit();
}

Conversation load_chat(const std::string& path) {
  const std::string text = read_chat_text(path);
  check_version(parse_json(text, path), path);
  return from_messages((*parse_chat_request(text, path).variables)["messages"], path);
}

}  // namespace caravan
