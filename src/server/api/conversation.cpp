#include "server/api/conversation.h"

#include <nlohmann/json.hpp>

#include "engine/chat_turn.h"
#include "server/api/tools.h"
#include "text/reply/scanning.h"

namespace caravan {
namespace {

/// Ends the prompt with the last message's content, as transformers does.
void reopen_last_message(MarkedText& prompt, const ChatRequest& request, const Field& wish) {
  const std::string content = (*request.variables)["messages"].back().value("content", "");
  const std::string_view core = trim_end(trim_start(content));
  const size_t start = core.empty() ? std::string::npos : prompt.text.rfind(core);
  if (start == std::string::npos) {
    wish.refuse("needs a last message with content that the template shows.");
  }
  const std::string_view whole = trim_start(content);
  const bool keeps_blanks = std::string_view(prompt.text).substr(start).starts_with(whole);
  const auto end = static_cast<uint32_t>(start + (keeps_blanks ? whole : core).size());
  prompt.text.resize(end);
  std::erase_if(prompt.literal, [&](Range range) { return range.begin >= end; });
  if (!prompt.literal.empty()) prompt.literal.back().end = std::min(prompt.literal.back().end, end);
}

// Most templates would drop such a message or refuse it, and the rest take the system for one.
void call_developer_system(Json& messages) {
  if (!messages.is_array()) return;
  for (Json& message : messages) {
    if (message.contains("role") && message["role"] == "developer") message["role"] = "system";
  }
}

}  // namespace

Json chat_members(RequestFields& fields) {
  Json chat;
  for (const char* key : {"messages", "tools", "reasoning_effort"}) chat[key] = fields[key].json();
  return chat;
}

MarkedText render_conversation(Json chat, RequestFields& fields, const ServedModel& model) {
  call_developer_system(chat["messages"]);
  for (const char* key : {"chat_template_kwargs", "add_generation_prompt", "documents"}) {
    chat[key] = fields[key].json();
  }
  // OpenAI's way to say it, for the many templates that know only this switch.
  if (chat["reasoning_effort"] == "none" && !fields["chat_template_kwargs"]["enable_thinking"]) {
    chat["chat_template_kwargs"]["enable_thinking"] = false;
  }
  const Field reopen = fields["continue_final_message"];
  if (reopen.flag(false)) chat["add_generation_prompt"] = false;
  const ChatRequest request = with_tool_instructions(
      parse_chat_request(to_json_text(std::exchange(chat, {})), "the request"), model.format);

  MarkedText prompt = render_chat(request, model.tokenizer, dated_now(model.chat));
  if (reopen.flag(false)) reopen_last_message(prompt, request, reopen);
  return prompt;
}

ReplyReading prepare_conversation(Json chat, const Field& source, RequestFields& fields,
                                  const ApiCall& call, GenerationOrder& order) {
  const ServedModel& model = call.model;
  const ToolWishes tools = read_tools(fields);
  if (tools.mode == ToolWishes::Mode::none) chat.erase("tools");
  const MarkedText prompt = render_conversation(std::move(chat), fields, model);
  const EncodeOptions encoding{.add_special = fields["add_special_tokens"].flag(false)};
  order.prompts = {model.tokenizer.encode(prompt, encoding)};
  fit_prompt(order.prompts.front(), source, fields, call);

  const bool reopened = fields["continue_final_message"].flag(false);
  ReplyReading reading{model.format,
                       reopened ? ReplyStart::in_content : find_reply_start(prompt, model.format),
                       tools.signatures(), tools.parallel};
  GenerationRequest& request = order.settings;
  request.sampling.grammar =
      reply_grammar(model.format, reading.start, tools, request.sampling.grammar);
  request.show_special |=
      model.format.needs_special_tokens(model.tokenizer, !reading.tools.empty());
  stop_at_end_of_turn(request, model.tokenizer);
  if (fields["reasoning_format"].choice({"auto", "deepseek", "none"}) == 2) {
    reading.start = ReplyStart::in_content;
  }
  return reading;
}

ReplyReader::ReplyReader(const ReplyReading& reading)
    : reading_(reading), parser_(make_reply_parser(reading.format, reading.start, reading.tools)) {}

const ReplyPieces& ReplyReader::read(const AnswerToken& token) {
  pieces_.clear();
  const bool was_reasoning = parser_->in_reasoning();
  parser_->push(token.text, pieces_);
  if (token.id && (was_reasoning || parser_->in_reasoning())) ++reasoning_tokens_;
  return count_calls();
}

const ReplyPieces& ReplyReader::finish() {
  pieces_.clear();
  parser_->finish(pieces_);
  return count_calls();
}

const ReplyPieces& ReplyReader::count_calls() {
  ReplyPieces kept;
  for (ReplyPiece& piece : pieces_) {
    if (piece.kind == ReplyPiece::Kind::call) ++calls_;
    if (calls_ <= 1 || reading_.parallel_calls) kept.push_back(std::move(piece));
  }
  return pieces_ = std::move(kept);
}

std::string ReplyReader::new_call_id() const {
  const ToolSyntax syntax = reading_.format.syntax;
  // Mistral's templates refuse any other.
  const bool nine_letters =
      syntax == ToolSyntax::mistral_array || syntax == ToolSyntax::mistral_args;
  return nine_letters ? random_id("", 9) : random_id("call_");
}

}  // namespace caravan
