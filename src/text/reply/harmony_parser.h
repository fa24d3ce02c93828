#pragma once

#include "text/reply/reply_parser.h"

namespace caravan {

/// gpt-oss's replies: messages that each have a header, which names a channel and maybe a tool.
std::unique_ptr<ReplyParser> make_harmony_parser(ReplyStart start);

}  // namespace caravan
