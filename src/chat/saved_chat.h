#pragma once

#include <string>

#include "chat/conversation.h"

// A saved chat is an OpenAI request body with a format's name and version.

namespace caravan {

/// The file appears whole or not at all. It replaces an earlier saved chat, but no other file.
void save_chat(const Conversation& conversation, const std::string& model, const std::string& path);

/// Also reads a plain request body or array of messages, if each message has its reply.
Conversation load_chat(const std::string& path);

}  // namespace caravan
