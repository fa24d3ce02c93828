#include "engine/model_drafter.h"

#include <algorithm>
#include <array>

#include "engine/open_model.h"
#include "model/model.h"
#include "os/resources.h"
#include "os/stopwatch.h"
#include "sample/sampler.h"

namespace caravan {
namespace {

// After so many tokens without a guess, what spoke against guessing is forgotten.
constexpr uint32_t tokens_between_trials = 64;

uint32_t shared_ids(const Checkpoint& draft, const Checkpoint& model) {
  const auto refuse = [&](const std::string& difference) {
    fail(
        "{} cannot draft for {}: their vocabularies differ ({}). Take a smaller model of the same "
        "family, or --speculate ngram.",
        draft.source, model.source, difference);
  };
  const auto compare_sizes = [&](uint32_t ours, uint32_t theirs) {
    if (ours != theirs) refuse(fmt::format("{} tokens against {}", ours, theirs));
  };
  if (!draft.read_tokenizer || !model.read_tokenizer) {
    compare_sizes(draft.spec.vocabulary_size, model.spec.vocabulary_size);
    return model.spec.vocabulary_size;
  }
  const Tokenizer ours = tokenizer_of(draft);
  const Tokenizer theirs = tokenizer_of(model);
  // Files of one family differ in their padding and in the names of their markers.
  constexpr uint32_t most_padding = 256;
  const uint32_t both = std::min(ours.size(), theirs.size());
  if (std::max(ours.size(), theirs.size()) > both + most_padding) {
    compare_sizes(ours.size(), theirs.size());
  }
  for (TokenId id = 0; id < both; ++id) {
    if (ours.bytes(id) != theirs.bytes(id) && !(ours.is_control(id) && theirs.is_control(id))) {
      refuse(fmt::format("first at the token {}", id));
    }
  }
  return std::min(draft.spec.vocabulary_size, model.spec.vocabulary_size);
}

EngineOptions draft_options(const ModelSpec& draft, const ModelSpec& model,
                            const EngineOptions& answering) {
  EngineOptions options;
  options.node = answering.node;
  options.node.gpu.reset();
  options.memory = answering.memory;
  options.context =
      std::min(answering.context.value_or(default_context(model)), draft.trained_context);
  options.sequences = answering.sequences;
  options.step_tokens = std::min(answering.step_tokens, 64U);
  options.cache_type = answering.cache_type;
  options.share_cache = true;
  options.cache_positions = *options.context * std::min(answering.sequences, 2U);
  return options;
}

SamplerSettings plain_settings(const SamplerSettings& all, uint32_t shared_ids, uint32_t ids) {
  SamplerSettings plain{all.temperature, all.top_k, all.top_p, all.min_p, all.seed};
  plain.temperature_last = all.temperature_last;
  for (TokenId id = shared_ids; id < ids; ++id) plain.banned.push_back(id);
  return plain;
}

}  // namespace

class ModelDrafter::ModelDraft final : public Draft {
 public:
  ModelDraft(ModelDrafter& owner, const SamplerSettings& sampling)
      : owner_(owner),
        scheduler_(owner.engine_.scheduler()),
        sampler_(plain_settings(sampling, owner.shared_ids_, owner.draft_.spec.vocabulary_size),
                 owner.draft_.spec.vocabulary_size),
        sequence_(scheduler_.open()) {
    OutputWish wish = sampler_.wish();
    wish.hashed = false;
    scheduler_.set_wish(sequence_, wish);
  }
  ModelDraft(const ModelDraft&) = delete;
  ModelDraft& operator=(const ModelDraft&) = delete;
  ~ModelDraft() override { scheduler_.close(sequence_); }

  std::span<const float> chances(std::span<const TokenId> text) override {
    score_guesses(std::span(guesses_).first(guessed_), text, length_,
                  [&](uint32_t /*guess*/, bool hit) { rate_.add(hit); });
    idle_ = guessed_ == 0 ? idle_ + 1 : 0;
    if (idle_ == tokens_between_trials) {
      rate_ = hopeful;
      seconds_ = 0;
      idle_ = 0;
    }
    guessed_ = 0;
    length_ = text.size();
    const uint32_t context = owner_.engine_.context();
    if (owner_.broken_ || length_ > context) return {};
    chances_.fill(rate_.chance());
    return std::span(chances_).first(std::min<size_t>(chances_.size(), context - length_ + 1));
  }

  std::span<const TokenId> guess(std::span<const TokenId> text, uint32_t count) override {
    const size_t known =
        std::ranges::mismatch(text, scheduler_.tokens(sequence_)).in1 - text.begin();
    const size_t kept = std::min(known, text.size() - 1);
    std::span<const TokenId> news = text.subspan(kept);
    if (std::ranges::max(news) >= owner_.shared_ids_) return {};
    scheduler_.truncate(sequence_, kept);
    for (; guessed_ < count; ++guessed_) {
      const std::optional<TokenId> next = continue_with(news);
      if (!next) break;
      guesses_[guessed_] = *next;
      news = std::span(guesses_).subspan(guessed_, 1);
    }
    return std::span(guesses_).first(guessed_);
  }

  double seconds_per_guess() const override { return seconds_; }

 private:
  // Where other answers wait meanwhile, it takes one Step, and so reads a long text in turns.
  std::optional<TokenId> continue_with(std::span<const TokenId> tokens) {
    const bool others_wait = owner_.engine_.plan().capacity.sequences > 1;
    const Stopwatch watch;
    std::optional<TokenId> next;
    const auto choose = [&](OutputOwner owner, const StepOutput& output) {
      next = sampler_.sample(output, owner.position + 1);
    };
    const auto guess_nothing = [](OutputOwner /*owner*/, const UnsoundOutput& /*error*/) {};
    owner_.broken_ = true;
    scheduler_.append(sequence_, tokens, 1);
    while (owner_.engine_.advance(choose, guess_nothing) && !others_wait) {
    }
    owner_.broken_ = false;
    // What is left must not join another Draft's Step.
    scheduler_.truncate(sequence_,
                        scheduler_.tokens(sequence_).size() - scheduler_.tokens_waiting());
    // Catching up with a prompt happens once, and says nothing of the next guess.
    if (tokens.size() <= 2) {
      const double taken = watch.seconds();
      seconds_ = seconds_ == 0 ? taken : std::min(taken, 0.9 * seconds_ + 0.1 * taken);
    }
    return next;
  }

  static constexpr HitRate hopeful{0.75F};

  ModelDrafter& owner_;
  Scheduler& scheduler_;
  Sampler sampler_;
  SequenceId sequence_;
  HitRate rate_ = hopeful;
  std::array<TokenId, max_draft_tokens> guesses_{};
  std::array<float, max_draft_tokens> chances_{};
  size_t length_ = 0;  ///< Of the text that the guesses follow.
  uint32_t guessed_ = 0;
  uint32_t idle_ = 0;
  double seconds_ = 0;
};

ModelDrafter::ModelDrafter(Checkpoint draft, const Checkpoint& model, const EngineOptions& options)
    : draft_(std::move(draft)),
      shared_ids_(shared_ids(draft_, model)),
      resident_before_(resident_memory()),
      cluster_(1, [](Transport& /*transport*/) {}),
      engine_(draft_, cluster_, draft_options(draft_.spec, model.spec, options)) {
  engine_.scheduler().reuse_prefixes();
}

Bytes ModelDrafter::memory() const {
  // The plan also counts the process as it is, which the other Engine will count too.
  const Bytes planned = engine_.plan().planned();
  return {planned.count - std::min(planned, resident_before_).count};
}

std::unique_ptr<Draft> ModelDrafter::begin(const SamplerSettings& sampling) {
  return std::make_unique<ModelDraft>(*this, sampling);
}

}  // namespace caravan
