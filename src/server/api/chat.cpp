#include <nlohmann/json.hpp>

#include <map>

#include "server/api/choices.h"
#include "server/api/conversation.h"
#include "server/api/scores.h"

namespace caravan {
namespace {

/// One choice of a chat: a message that grows, and in a stream is sent and emptied at each token.
class ChatChoice {
 public:
  ChatChoice(size_t index, const ApiCall& call, const GenerationOrder& order,
             const ReplyReading& reading, ChoiceReply& reply)
      : index_(index),
        tokenizer_(call.model.tokenizer),
        order_(order),
        reply_(reply),
        reader_(reading) {
    message_ = {{"role", "assistant"}, {"content", ""}, {"refusal", nullptr}};
    if (order.streamed) reply.send_part(index, take_choice());
  }

  void add(const Progress& progress) {
    if (!progress.prompt.empty()) prompt_scores_ = prompt_scores_json(progress.prompt, tokenizer_);
    for (const AnswerToken& token : progress.tokens) {
      add_pieces(reader_.read(token));
      if (token.log_probability) {
        if (!scores_.empty()) scores_ += ',';
        scores_ += to_json_text(token_scores_json(token, tokenizer_));
      }
      if (order_.streamed && !(message_.empty() && scores_.empty())) {
        reply_.send_part(index_, take_choice());
      }
    }
    if (progress.generation) end(*progress.generation);
  }

 private:
  static void extend(Json& text, const std::string& more) {
    if (text.is_null()) text = "";
    text.get_ref<std::string&>() += more;
  }

  void add_pieces(const ReplyPieces& pieces) {
    for (const ReplyPiece& piece : pieces) {
      switch (piece.kind) {
        case ReplyPiece::Kind::reasoning: extend(message_["reasoning_content"], piece.text); break;
        case ReplyPiece::Kind::content: extend(message_["content"], piece.text); break;
        case ReplyPiece::Kind::call:
          ++calls_;
          add_call({{"id", reader_.new_call_id()},
                    {"type", "function"},
                    {"function", {{"name", piece.text}, {"arguments", ""}}}});
          break;
        case ReplyPiece::Kind::arguments:
          if (!message_.contains("tool_calls")) add_call(Json::object());
          extend(message_["tool_calls"].back()["function"]["arguments"], piece.text);
      }
    }
  }

  void add_call(Json call) {
    if (order_.streamed) call["index"] = calls_ - 1;
    message_["tool_calls"].push_back(std::move(call));
  }

  ChoicePart take_choice() {
    ChoicePart choice;
    choice.members[order_.streamed ? "delta" : "message"] = std::exchange(message_, Json::object());
    if (order_.settings.logprobs) {
      choice.logprobs = R"({"content":[)" + std::exchange(scores_, {}) + R"(],"refusal":null})";
    }
    if (!prompt_scores_.is_null())
      choice.members["prompt_logprobs"] = std::exchange(prompt_scores_, {});
    return choice;
  }

  void end(const Generation& generation) {
    add_pieces(reader_.finish());
    if (order_.streamed && !message_.empty()) reply_.send_part(index_, take_choice());
    if (!order_.streamed && calls_ > 0 && is_empty_text(message_["content"]))
      message_["content"] = nullptr;
    reply_.usage.reasoning_tokens += reader_.reasoning_tokens();
    reply_.end_choice(index_, take_choice(), generation, calls_ > 0);
  }

  size_t index_;
  const Tokenizer& tokenizer_;
  const GenerationOrder& order_;
  ChoiceReply& reply_;
  ReplyReader reader_;
  uint32_t calls_ = 0;
  Json message_;
  std::string scores_;  ///< The elements of a JSON array.
  Json prompt_scores_;
};

std::optional<uint32_t> read_chat_logprobs(RequestFields& fields) {
  const Field top = fields.any_of({"top_logprobs", "n_probs"});
  const auto alternatives = static_cast<uint32_t>(top.integer(0, max_alternatives).value_or(0));
  if (!fields["logprobs"].flag(false) && alternatives == 0) return std::nullopt;
  return alternatives;
}

}  // namespace

void answer_chat(const ApiCall& call) {
  GenerationOrder order;
  ReplyReading reading;
  call.read_request([&](RequestFields& fields) {
    const std::optional<uint32_t> logprobs = read_chat_logprobs(fields);
    order = read_generation(fields, call.model);
    order.settings.logprobs = logprobs;
    read_choices(fields, order);
    reading = prepare_conversation(chat_members(fields), fields["messages"], fields, call, order);
  });

  Batch batch = order.start(call);
  ChoiceReply reply(call, order, "chatcmpl-",
                    order.streamed ? "chat.completion.chunk" : "chat.completion");
  std::map<size_t, ChatChoice> open;
  reply.run([&] {
    batch.run([&](size_t index, const Progress& progress) {
      open.try_emplace(index, index, call, order, reading, reply).first->second.add(progress);
      if (progress.ended()) open.erase(index);
    });
  });
}

}  // namespace caravan
