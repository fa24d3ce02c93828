#pragma once

#include "engine/generate.h"
#include "engine/task_batch.h"
#include "os/stopwatch.h"
#include "sample/logits.h"
#include "sample/stop_strings.h"
#include "text/detokenizer.h"

namespace caravan {

/// What all answers of one model share.
class Lexicon {
 public:
  Lexicon(const Checkpoint& checkpoint, std::optional<Tokenizer> tokenizer);

  const std::optional<Tokenizer>& tokenizer() const { return tokenizer_; }
  std::span<const TokenId> end_tokens() const { return end_tokens_; }
  uint32_t size() const { return size_; }
  /// Made when it is first needed.
  std::shared_ptr<const TokenIndex> index();

 private:
  std::optional<Tokenizer> tokenizer_;
  std::vector<TokenId> end_tokens_;
  uint32_t size_;
  std::shared_ptr<const TokenIndex> index_;
};

/// The one loop that continues a prompt, as a Task. With a Draft, each Step also computes some
/// guessed tokens. Every token is still sampled in turn from the model's own logits, and outputs
/// that follow a wrong guess are dropped unseen, so samplers and grammars need no undoing.
class Generator final : public Task {
 public:
  /// The request, which `check_request` has passed, and the listener must outlive it. The drafter
  /// may be null.
  Generator(Lexicon& lexicon, uint32_t context, const GenerationRequest& request,
            const GenerationListener& listener, Drafter* drafter);

  void begin(OpenSequence sequence) override;
  void take(uint32_t position, const StepOutput& output) override;
  bool hungry() const override { return state_ == State::hungry; }
  void feed(OpenSequence sequence, DraftRoom& room) override;
  bool done() const override { return state_ == State::done; }

  /// Once. If it is not done, it counts as cancelled.
  Generation result();

 private:
  enum class State { prompt, decoding, hungry, done };

  OutputWish wish() const;
  void report(const std::function<void(const ScoredToken&)>& to, TokenId token,
              std::optional<uint32_t> alternatives, std::span<const float> row) const;
  void choose(const StepOutput& output);
  bool ends_answer(TokenId token) const;
  void show(std::string_view text);
  void finish(Generation::Finish reason);
  void shift_context(OpenSequence sequence);
  void add_guesses(DraftRoom& room);

  const Lexicon& lexicon_;
  const GenerationRequest& request_;
  const GenerationListener& listener_;
  uint32_t context_;
  uint32_t limit_;  ///< Of new tokens.
  Sampler sampler_;
  std::optional<Detokenizer> detokenizer_;
  StopStrings stops_;
  std::unique_ptr<Draft> draft_;

  std::optional<OpenSequence> sequence_;
  State state_ = State::prompt;
  std::vector<TokenId> text_;  ///< What the context holds, and then the guesses.
  uint32_t sure_ = 0;          ///< So many of those are no guesses.
  LogitsHash hash_;
  Stopwatch watch_;
  Generation result_;
};

}  // namespace caravan
