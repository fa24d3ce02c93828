#pragma once

#include <string>
#include <vector>

#include "chat/entry.h"

namespace caravan {

class ChatSession;

std::vector<std::string> slash_command_names();

/// Carries out an entry that is a command. False if it ends the chat.
bool obey(const Entry& entry, ChatSession& session);

}  // namespace caravan
