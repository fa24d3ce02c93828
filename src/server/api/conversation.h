#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/api/generation_fields.h"
#include "text/reply/reply_parser.h"

namespace caravan {

/// How to read the replies to a conversation.
struct ReplyReading {
  ReplyFormat format;
  ReplyStart start = ReplyStart::fresh;
  std::vector<ToolSignature> tools;
  bool parallel_calls = true;
};

/// A request's `messages`, `tools` and `reasoning_effort`, which the Responses API words otherwise.
Json chat_members(RequestFields& fields);

/// The prompt of a conversation, by the very steps of `caravan run --messages`. `chat` is like
/// `chat_members`; the rest comes from `fields`.
MarkedText render_conversation(Json chat, RequestFields& fields, const ServedModel& model);

/// Gives `order` its prompt, and the stops and grammar that the model's format and tools need.
ReplyReading prepare_conversation(Json chat, const Field& source, RequestFields& fields,
                                  const ApiCall& call, GenerationOrder& order);

/// Reads one choice's reply, token by token.
class ReplyReader {
 public:
  explicit ReplyReader(const ReplyReading& reading);

  /// The pieces last until the next call.
  const ReplyPieces& read(const AnswerToken& token);
  const ReplyPieces& finish();

  std::string new_call_id() const;
  uint32_t reasoning_tokens() const { return reasoning_tokens_; }

 private:
  const ReplyPieces& count_calls();

  const ReplyReading& reading_;
  std::unique_ptr<ReplyParser> parser_;
  ReplyPieces pieces_;
  uint32_t calls_ = 0;
  uint32_t reasoning_tokens_ = 0;
};

}  // namespace caravan
