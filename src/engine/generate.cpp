#include "engine/generate.h"

#include <algorithm>

#include "os/stopwatch.h"
#include "sample/stop_strings.h"
#include "text/detokenizer.h"

namespace caravan {
namespace {

// Tokens in, text out, up to the first stop string.
class TextStream {
 public:
  TextStream(const std::optional<Tokenizer>& tokenizer, const GenerationRequest& request,
             const GenerationListener& listener)
      : stops_(request.stops), listener_(listener) {
    if (tokenizer) detokenizer_.emplace(*tokenizer, request.prompt);
  }

  bool stopped() const { return stops_.stopped(); }

  void push(TokenId token) {
    if (detokenizer_) show(stops_.push(detokenizer_->push(token)));
  }

  void finish() {
    if (detokenizer_) show(stops_.push(detokenizer_->finish()));
    show(stops_.finish());
  }

 private:
  void show(std::string_view text) const {
    if (!text.empty() && listener_.on_text) listener_.on_text(text);
  }

  std::optional<Detokenizer> detokenizer_;
  StopStrings stops_;
  const GenerationListener& listener_;
};

std::vector<TokenId> all_end_tokens(const Checkpoint& checkpoint,
                                    const std::optional<Tokenizer>& tokenizer) {
  std::vector<TokenId> ends = checkpoint.end_tokens;
  if (tokenizer) std::ranges::copy(tokenizer->settings().end_tokens, std::back_inserter(ends));
  return ends;
}

}  // namespace

void check_prompt(const Engine& engine, std::span<const TokenId> prompt) {
  if (prompt.empty()) fail("the prompt has no tokens. Give it some text.");
  if (prompt.size() > engine.context()) {
    fail("the prompt has {} tokens, but the context holds {}. Shorten it, or raise -c.",
         prompt.size(), engine.context());
  }
  const uint32_t vocabulary_size = engine.checkpoint().spec.vocabulary_size;
  if (const TokenId highest = std::ranges::max(prompt); highest >= vocabulary_size) {
    fail("the prompt has the token {}, but the model's ids end at {}. Remove it.", highest,
         vocabulary_size - 1);
  }
}

Generation generate(Engine& engine, const std::optional<Tokenizer>& tokenizer,
                    const GenerationRequest& request, const GenerationListener& listener) {
  check_prompt(engine, request.prompt);
  const std::vector<TokenId> ends = all_end_tokens(engine.checkpoint(), tokenizer);
  SamplerSettings sampling = request.sampling;
  if (request.ignore_end) std::ranges::copy(ends, std::back_inserter(sampling.banned));
  Sampler sampler(std::move(sampling), engine.checkpoint().spec.vocabulary_size);
  TextStream text(tokenizer, request, listener);

  const uint32_t room = engine.context() - request.prompt.size();
  const uint32_t limit = std::min(request.max_tokens, room);
  Generation result;
  if (room < request.max_tokens) result.finish = Generation::Finish::context_full;
  if (limit == 0) return result;
  result.tokens.reserve(limit);

  Scheduler& scheduler = engine.scheduler();
  const SequenceId sequence = scheduler.open();
  scheduler.append(sequence, request.prompt, 1);
  bool ended = false;
  Stopwatch watch;
  const auto on_logits = [&](OutputOwner owner, std::span<const float> logits) {
    if (result.tokens.empty()) result.prompt_seconds = watch.lap();
    result.decode_steps = result.tokens.size();
    const TokenId token = sampler.sample(logits, owner.position + 1);
    ended = std::ranges::find(ends, token) != ends.end();
    if (ended) return;
    if (listener.on_logits) listener.on_logits(logits);
    result.tokens.push_back(token);
    text.push(token);
    if (!text.stopped() && result.tokens.size() < limit) scheduler.append(sequence, {&token, 1}, 1);
  };
  while (engine.step(on_logits)) {
  }
  result.decode_seconds = watch.seconds();
  scheduler.close(sequence);
  text.finish();
  if (ended || text.stopped()) result.finish = Generation::Finish::stop;
  return result;
}

}  // namespace caravan
