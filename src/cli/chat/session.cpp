#include "cli/chat/session.h"

#include <nlohmann/json.hpp>

#include <random>

#include "base/inert_text.h"
#include "chat/context_window.h"
#include "cli/job/prompt_length.h"
#include "cli/job/ranks.h"
#include "cli/reports/pace.h"
#include "cli/terminal.h"
#include "os/ctrl_c.h"

namespace caravan {
namespace {

/// Puts the reply on standard output and its reasoning on standard error, each ending its line.
class ReplyView {
 public:
  explicit ReplyView(const Output& output) : output_(output) {}

  void show(const ReplyPiece& piece) {
    if (output_.json()) return;
    if (piece.kind == ReplyPiece::Kind::reasoning) {
      print_aside(inert_text(piece.text));
      is_reasoning_ = true;
      return;
    }
    end_reasoning();
    print_answer(inert_text(piece.text));
  }

  void finish() {
    end_reasoning();
    output_.text("\n");
  }

 private:
  void end_reasoning() {
    if (std::exchange(is_reasoning_, false)) print_aside("\n\n");
  }

  const Output& output_;
  bool is_reasoning_ = false;
};

const char* finish_reason_of(const Generation& generation) {
  if (generation.finish == Generation::Finish::cancelled) return "cancelled";
  return generation.finish == Generation::Finish::stop ? "stop" : "length";
}

double prompt_rate_of(const Generation& generation) {
  return per_second(generation.prompt_tokens - generation.cached_tokens, generation.prompt_seconds);
}

double decode_rate_of(const Generation& generation) {
  return per_second(generation.decode_steps, generation.decode_seconds);
}

}  // namespace

ChatSession::ChatSession(ChatModelOptions model, ReplySettings settings, Conversation conversation,
                         const Output& output)
    : options_(std::move(model)),
      settings_(std::move(settings)),
      conversation_(std::move(conversation)),
      output_(output),
      model_(std::make_unique<ChatModel>(options_)) {}

ChatModel& ChatSession::model() {
  if (!model_) model_ = std::make_unique<ChatModel>(options_);
  return *model_;
}

bool ChatSession::is_stranded() const { return !model_ && rank_count() > 1; }

void ChatSession::set_conversation(Conversation conversation) {
  conversation_ = std::move(conversation);
  dropped_turns_ = 0;
}

void ChatSession::reload(const std::string& name) {
  if (rank_count() > 1) {
    fail("the ranks of one launch load one model, once. /save the chat, and launch it again.");
  }
  ChatModelOptions options = options_;
  if (!name.empty() && name != model_name()) {
    options.job.model.name = name;
    options.job.model.tokenizer.clear();
    options.template_file.reset();
  }
  ChatModel::check(options);
  // The two may not fit side by side, and a worker serves one job at a time.
  model_.reset();
  model_ = std::make_unique<ChatModel>(options);
  options_ = std::move(options);
  dropped_turns_ = 0;
}

ChatPrompt ChatSession::fit_prompt(const std::string& message) {
  const uint32_t context = model().context();
  refuse_vast_text(message, model().prompter().tokenizer(), context);
  const std::vector<Turn>& earlier = conversation_.turns;
  const auto prompt_of = [&](size_t newest_turns) {
    std::vector<Turn> turns(earlier.end() - (newest_turns - 1), earlier.end());
    turns.push_back({message});
    return model().prompter().prompt(conversation_.system, turns);
  };
  const size_t present = earlier.size() - dropped_turns_ + 1;
  const size_t kept = turns_to_keep(present, context, settings_.request.max_tokens,
                                    [&](size_t turns) { return prompt_of(turns).tokens.size(); });
  ChatPrompt prompt = prompt_of(kept);
  if (prompt.tokens.size() >= context) {
    fail(
        "this message{} makes a prompt of {} tokens, but the context holds {}, the reply included. "
        "Shorten it, or raise -c.",
        conversation_.system.empty() ? "" : ", with the system message,", prompt.tokens.size(),
        context);
  }
  if (const size_t dropped = present - kept; dropped > 0) {
    dropped_turns_ += dropped;
    print_note(fmt::format("note: the context of {} tokens is full, so the oldest {} dropped.",
                           context,
                           dropped == 1 ? "turn was" : fmt::format("{} turns were", dropped)));
  }
  return prompt;
}

Reply ChatSession::stream_reply(const ChatPrompt& prompt, const GenerationRequest& request) {
  ReplyView view(output_);
  Speaker& speaker = model().speaker();
  try {
    Reply reply = speaker.reply(
        prompt, request, [&](const ReplyPiece& piece) { view.show(piece); },
        [] { return CtrlC::was_pressed(); });
    view.finish();
    return reply;
  } catch (...) {
    if (speaker.is_broken()) model_.reset();
    throw;
  }
}

void ChatSession::say(const std::string& message) {
  const ChatPrompt prompt = fit_prompt(message);
  GenerationRequest request = settings_.request;
  request.hash_logits = output_.json();
  if (!settings_.seed_is_fixed) request.sampling.seed = std::random_device()();
  CtrlC::set_effect(CtrlC::Effect::request);
  Reply reply = stream_reply(prompt, request);

  note_ending(reply.generation);
  if (!reply.text.empty() || reply.generation.finish != Generation::Finish::cancelled) {
    conversation_.turns.push_back({message, reply.text, reply.reasoning});
  }
  if (!output_.json()) records_.clear();
  records_.push_back({prompt.tokens, std::move(reply), request.sampling.seed, dropped_turns_});
}

void ChatSession::note_ending(const Generation& generation) const {
  switch (generation.finish) {
    case Generation::Finish::stop: break;
    case Generation::Finish::cancelled: print_note("note: stopped."); break;
    case Generation::Finish::max_tokens:
      print_note(fmt::format("note: the reply ends at its limit of {} tokens.",
                             settings_.request.max_tokens));
      break;
    case Generation::Finish::context_full:
      print_note(fmt::format(
          "note: the context is full at {} tokens, so the reply ends here. The next message makes "
          "room.",
          model_->context()));
      break;
  }
}

std::string ChatSession::statistics() const {
  if (records_.empty()) return "There has been no reply yet.";
  const Generation& last = records_.back().reply.generation;
  return fmt::format(
      "prefill: {:.1f} tok/s, decode: {:.1f} tok/s\n"
      "prompt: {} tokens, {} of them computed; reply: {} tokens{}\n"
      "turns: {}, {} of them dropped; seed: {}",
      prompt_rate_of(last), decode_rate_of(last), last.prompt_tokens,
      last.prompt_seconds > 0 ? last.prompt_tokens - last.cached_tokens : 0, last.tokens.size(),
      model_ ? fmt::format("; context: {} tokens", model_->context()) : "",
      conversation_.turns.size(), dropped_turns_, records_.back().seed);
}

Json ChatSession::report() {
  Json replies = Json::array();
  for (const ReplyRecord& record : records_) {
    const Generation& generation = record.reply.generation;
    replies.push_back({{"prompt_tokens", record.prompt},
                       {"cached_tokens", generation.cached_tokens},
                       {"dropped_turns", record.dropped_turns},
                       {"tokens", generation.tokens},
                       {"text", record.reply.text},
                       {"reasoning", record.reply.reasoning},
                       {"finish_reason", finish_reason_of(generation)},
                       {"logits_hash", generation.logits_hash},
                       {"seed", record.seed},
                       {"timings",
                        {{"prompt_tokens_per_s", prompt_rate_of(generation)},
                         {"decode_tokens_per_s", decode_rate_of(generation)}}}});
  }
  Json result = {{"messages", as_messages(conversation_.system, conversation_.turns)},
                 {"replies", std::move(replies)}};
  // Asking the nodes could start a recovery, which nobody needs any more.
  const bool is_wanted = output_.json() || options_.job.stats || options_.job.profile;
  if (model_ && is_wanted) model_->job().report(result);
  return result;
}

}  // namespace caravan
