#include <nlohmann/json.hpp>

#include "server/api/held_reply.h"
#include "server/api/response_request.h"
#include "server/api/scores.h"

namespace caravan {
namespace {

/// Even a stream ends with the whole Response, in which each takes a kilobyte of memory.
constexpr size_t max_response_scores = 1 << 16;

/// Builds a Response item by item, and in a stream tells of each change.
class ResponseWriter {
 public:
  ResponseWriter(const ApiCall& call, const ResponseOrder& order)
      : call_(call), order_(order), reader_(order.reading) {
    response_ = {{"id", random_id("resp_")},      {"object", "response"},
                 {"created_at", unix_seconds()},  {"model", call.model.names.front()},
                 {"status", "in_progress"},       {"error", nullptr},
                 {"incomplete_details", nullptr}, {"output", Json::array()}};
    if (order.generation.streamed) call.http.start_events();
    tell_whole("created");
    tell_whole("in_progress");
  }

  void add(const Progress& progress) {
    for (const AnswerToken& token : progress.tokens) {
      held_.add(token);
      if (token.log_probability) scores_.push_back(token_scores_json(token, call_.model.tokenizer));
      for (const ReplyPiece& piece : reader_.read(token)) add_piece(piece);
    }
    if (progress.generation) end(*progress.generation);
  }

  void fail_with(const HttpError& error) {
    response_["status"] = "failed";
    response_["error"] = {{"code", "server_error"}, {"message", error.what()}};
    tell_whole("failed");
  }

  Json whole() const {
    Json response = response_;
    response.update(parse_json(order_.settings, "the settings"));
    return response;
  }

 private:
  using Kind = ReplyPiece::Kind;

  void tell(const std::string& change, Json event) {
    if (!order_.generation.streamed) return;
    const std::string type = "response." + change;
    event["type"] = type;
    event["sequence_number"] = events_++;
    call_.http.add_event(to_json_text(event), type);
  }

  void tell_whole(const std::string& change) {
    if (order_.generation.streamed) tell(change, {{"response", whole()}});
  }

  void tell_item(const std::string& change) {
    tell("output_item." + change,
         {{"output_index", response_["output"].size() - 1}, {"item", item()}});
  }

  void tell_within_item(const std::string& change, Json event) {
    event["item_id"] = item()["id"];
    event["output_index"] = response_["output"].size() - 1;
    if (open_ != Kind::arguments) event["content_index"] = 0;
    tell(change, std::move(event));
  }

  Json& item() { return response_["output"].back(); }
  Json& part() { return item()["content"].back(); }

  std::string text_name() const {
    if (open_ == Kind::arguments) return "function_call_arguments";
    return open_ == Kind::content ? "output_text" : "reasoning_text";
  }

  void open_item(Kind kind, const char* id_prefix, const Json& members) {
    close_item("completed");
    open_ = kind;
    response_["output"].push_back({{"id", random_id(id_prefix)}, {"status", "in_progress"}});
    item().update(members);
    if (kind != Kind::arguments) item()["content"] = Json::array();
    tell_item("added");
    if (kind == Kind::arguments) return;
    item()["content"].push_back({{"type", text_name()}, {"text", ""}});
    if (kind == Kind::content) part()["annotations"] = Json::array();
    if (kind == Kind::content) part()["logprobs"] = Json::array();
    tell_within_item("content_part.added", {{"part", part()}});
  }

  void open_message() {
    open_item(Kind::content, "msg_", {{"type", "message"}, {"role", "assistant"}});
  }

  void close_item(const char* status) {
    if (!open_) return;
    if (open_ == Kind::arguments) {
      tell_within_item(text_name() + ".done",
                       {{"name", item()["name"]}, {"arguments", item()["arguments"]}});
    } else {
      Json done = {{"text", part()["text"]}};
      if (open_ == Kind::content) done["logprobs"] = part()["logprobs"];
      tell_within_item(text_name() + ".done", std::move(done));
      tell_within_item("content_part.done", {{"part", part()}});
    }
    item()["status"] = status;
    tell_item("done");
    open_.reset();
  }

  void add_piece(const ReplyPiece& piece) {
    if (piece.kind == Kind::call) {
      return open_item(Kind::arguments, "fc_",
                       {{"type", "function_call"},
                        {"call_id", reader_.new_call_id()},
                        {"name", piece.text},
                        {"arguments", ""}});
    }
    if (piece.kind == Kind::content && open_ != piece.kind) open_message();
    if (piece.kind == Kind::reasoning && open_ != piece.kind) {
      open_item(Kind::reasoning, "rs_", {{"type", "reasoning"}, {"summary", Json::array()}});
    }
    Json& text = piece.kind == Kind::arguments ? item()["arguments"] : part()["text"];
    text.get_ref<std::string&>() += piece.text;
    Json delta = {{"delta", piece.text}};
    const Json scores = std::exchange(scores_, Json::array());
    if (piece.kind == Kind::content) {
      delta["logprobs"] = scores;
      for (const Json& score : scores) part()["logprobs"].push_back(score);
    }
    tell_within_item(text_name() + ".delta", std::move(delta));
  }

  void end(const Generation& generation) {
    for (const ReplyPiece& piece : reader_.finish()) add_piece(piece);
    if (response_["output"].empty()) open_message();
    const bool stopped = generation.finish == Generation::Finish::stop;
    const char* status = stopped ? "completed" : "incomplete";
    close_item(status);
    response_["status"] = status;
    if (stopped) response_["completed_at"] = unix_seconds();
    if (!stopped) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response_["usage"] = {
        {"input_tokens", generation.prompt_tokens},
        {"input_tokens_details",
         {{"cached_tokens", generation.cached_tokens}, {"cache_write_tokens", 0}}},
        {"output_tokens", generation.tokens.size()},
        {"output_tokens_details", {{"reasoning_tokens", reader_.reasoning_tokens()}}},
        {"total_tokens", generation.prompt_tokens + generation.tokens.size()}};
    if (order_.generation.settings.hash_logits) response_["logits_hash"] = generation.logits_hash;
    tell_whole(status);
  }

  const ApiCall& call_;
  const ResponseOrder& order_;
  ReplyReader reader_;
  HeldReply held_{max_response_scores, "stream /v1/chat/completions"};
  Json response_;
  Json scores_ = Json::array();  ///< Of the tokens since the last piece.
  std::optional<Kind> open_;     ///< What the last item takes, until it is done.
  uint64_t events_ = 0;
};

}  // namespace

void answer_response(const ApiCall& call) {
  ResponseOrder order;
  call.read_request([&](RequestFields& fields) { order = read_response_request(fields, call); });

  Batch batch = order.generation.start(call);
  ResponseWriter writer(call, order);
  try {
    batch.run([&](size_t /*index*/, const Progress& progress) { writer.add(progress); });
  } catch (const std::exception&) {
    if (!order.generation.streamed) throw;
    writer.fail_with(current_http_error());
    call.http.note += "ended by an error";
  }
  if (order.generation.streamed) return call.http.finish_events();
  call.respond(writer.whole());
}

}  // namespace caravan
