#include "chat/speaker.h"

#include <algorithm>
#include <iterator>

#include "engine/chat_turn.h"
#include "engine/service.h"

namespace caravan {

Speaker::Speaker(Engine& engine, const Prompter& prompter, Drafter* drafter)
    : engine_(engine),
      prompter_(prompter),
      drafter_(drafter),
      lexicon_(engine.checkpoint(), prompter.tokenizer()),
      batch_(engine) {
  engine.scheduler().reuse_prefixes();
}

Bytes Speaker::memory(const ModelSpec& spec, const EngineOptions& engine) {
  return Service::memory(spec, engine, {.queue_length = 1});
}

Reply Speaker::reply(const ChatPrompt& prompt, GenerationRequest request,
                     const std::function<void(const ReplyPiece&)>& show,
                     FunctionRef<bool()> should_stop) {
  const Tokenizer& tokenizer = prompter_.tokenizer();
  request.prompt = prompt.tokens;
  request.show_special = prompter_.replies().needs_special_tokens(tokenizer, false);
  stop_at_end_of_turn(request, tokenizer);
  check_request(request, engine_.context(), lexicon_.size());

  // A grammar shapes the reply from its first token, so it leaves no room to finish reasoning.
  const bool skips_reasoning = request.sampling.grammar && prompt.start == ReplyStart::in_reasoning;
  const auto parser = make_reply_parser(
      prompter_.replies(), skips_reasoning ? ReplyStart::in_content : prompt.start, {});
  Reply reply;
  ReplyPieces pieces;
  const auto pass_on = [&] {
    for (const ReplyPiece& piece : pieces) {
      (piece.kind == ReplyPiece::Kind::reasoning ? reply.reasoning : reply.text) += piece.text;
      show(piece);
    }
    pieces.clear();
  };
  const GenerationListener listener{.on_text = [&](std::string_view text) {
    parser->push(text, pieces);
    pass_on();
  }};
  Generator generator(lexicon_, engine_.context(), request, listener, drafter_);
  run(generator, should_stop);
  parser->finish(pieces);
  pass_on();
  reply.generation = generator.result();
  return reply;
}

void Speaker::run(Generator& generator, FunctionRef<bool()> should_stop) {
  try {
    engine_.tend();
    batch_.add(generator);
    // After a stop this goes on until the Steps that are under way have ended.
    while (batch_.advance()) {
      if (should_stop()) batch_.remove(generator);
    }
  } catch (...) {
    batch_.remove(generator);
    is_broken_ = true;
    throw;
  }
  if (generator.failure) std::rethrow_exception(generator.failure);
}

}  // namespace caravan
