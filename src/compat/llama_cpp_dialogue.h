#pragma once

#include "compat/line.h"

namespace caravan::compat {

/// llama.cpp has one program that continues a text, answers one message, chats, or lets the user
/// type into a running text. This picks `run` or `chat`, from the flags that its rules have kept.
void settle_dialogue(Line& line);

/// Keeps the text of the file that is given, as if `-sys` had it.
void read_system_prompt(Line& line, const Given& given);

}  // namespace caravan::compat
