#include "sample/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "sample/candidates.h"
#include "sample/feedback.h"
#include "sample/grammar/matcher.h"
#include "sample/history.h"
#include "sample/stages.h"

namespace caravan {
namespace {

SamplerSettings checked_settings(SamplerSettings settings, uint32_t vocabulary_size,
                                 bool has_index) {
  if (settings.needs_token_index() && !has_index) {
    fail(
        "grammars, bad words, DRY's breakers and the like need the model's tokenizer, but it has "
        "none. Give one with --tokenizer.");
  }
  check_named_tokens(settings, vocabulary_size);
  if (settings.top_k >= vocabulary_size) settings.top_k = 0;
  if (settings.temperature <= 0) {
    settings.mirostat = 0;
    settings.adaptive_target = -1;
    settings.skew = 0;
  }
  return settings;
}

}  // namespace

void check_named_tokens(const SamplerSettings& settings, uint32_t vocabulary_size) {
  const auto check = [&](const char* setting, TokenId token) {
    if (token < vocabulary_size) return;
    fail("{} names the token {}, but the model's ids end at {}. Remove it.", setting, token,
         vocabulary_size - 1);
  };
  for (const TokenId token : settings.allowed) check("allowed_token_ids", token);
  for (const LogitBias& bias : settings.biases) check("logit_bias", bias.token);
}

class Sampler::Chain {
 public:
  Chain(SamplerSettings settings, uint32_t vocabulary_size, std::span<const TokenId> prompt,
        uint32_t context, std::shared_ptr<const TokenIndex> index)
      : settings_(checked_settings(std::move(settings), vocabulary_size, index != nullptr)),
        vocabulary_size_(vocabulary_size),
        index_(std::move(index)),
        stages_(active_stages(settings_)),
        history_(settings_, index_.get(), prompt, context),
        feedback_(settings_, vocabulary_size),
        shortlist_(shortlist_length(context)) {
    if (settings_.grammar) matcher_.emplace(*settings_.grammar, index_);
    if (!settings_.allowed.empty()) allowed_ = TokenMask(vocabulary_size);
    for (const TokenId token : settings_.allowed) allowed_.add(token);
    if (is_masked()) masked_row_.resize(vocabulary_size);
    if (!is_plain_draw()) pool_.reserve(shortlist_.value_or(vocabulary_size));
  }

  OutputWish wish() const {
    if (settings_.whole_rows || is_masked()) return {};
    if (is_plain_draw()) return plain_draw();
    if (shortlist_ && *shortlist_ <= max_candidates) return {OutputWish::Kind::best, *shortlist_};
    return {};
  }

  TokenId sample(const StepOutput& output, uint32_t position) {
    if (output.row.empty()) {
      ensure(!output.best.empty() && wish().kind != OutputWish::Kind::row, "a wish is met");
      if (is_plain_draw()) return output.best[0].token;
      pool_.load(output.best.first(std::min<size_t>(output.best.size(), wish().count)));
    } else if (is_plain_draw()) {
      Candidate drawn{};
      return select_candidates(plain_draw(), position, output.row, 0, {&drawn, 1})[0].token;
    } else if (shortlist_) {
      pool_.load_best(masked(output.row), *shortlist_);
    } else {
      pool_.load(masked(output.row));
    }
    apply_bans_and_biases();
    if (pool_.size() == 0) return last_resort();
    for (const SamplerStage stage : stages_) {
      if (stage == SamplerStage::penalties) history_.apply_penalties(pool_);
      if (stage == SamplerStage::dry) history_.apply_dry(pool_);
      run_stage(stage, settings_, position, pool_);
    }
    return feedback_.draw(pool_, position);
  }

  void accept(TokenId token) {
    history_.accept(token);
    feedback_.accept(token);
    if (matcher_) matcher_->accept(token);
  }

  std::vector<double> latest_probabilities() const {
    std::vector<double> probabilities(vocabulary_size_);
    if (pool_.size() == 0) return probabilities;
    const CandidatePool::Softmax softmax = pool_.softmax();
    for (const Candidate& each : pool_.candidates())
      probabilities[each.token] = softmax.probability(each.logit);
    return probabilities;
  }

 private:
  bool is_masked() const { return settings_.grammar || !settings_.allowed.empty(); }

  size_t most_bans_and_biases() const {
    return settings_.banned.size() + settings_.biases.size() + history_.bad_word_count() +
           (settings_.min_tokens > 0 ? index_->end_tokens().size() : 0);
  }

  bool is_plain_draw() const {
    return stages_.size() == 1 && stages_[0] == SamplerStage::temperature &&
           settings_.temperature > 0 && !has_dynamic_temperature(settings_) && !is_masked() &&
           most_bans_and_biases() == 0 && settings_.no_repeat_ngram == 0 && settings_.skew == 0 &&
           settings_.mirostat == 0 && settings_.adaptive_target < 0;
  }

  OutputWish plain_draw() const {
    return {OutputWish::Kind::drawn, 1, settings_.temperature, settings_.seed};
  }

  // If all that comes before top-k only lowers n tokens, the best k + n of the row hold its result.
  std::optional<uint32_t> shortlist_length(uint32_t context) const {
    constexpr size_t longest = 1024;  // Beyond this, a heap is slower than taking the whole row.
    const SamplerSettings& s = settings_;
    if (std::ranges::any_of(s.biases, [](const LogitBias& each) { return each.bias > 0; }))
      return {};
    uint64_t lowered = most_bans_and_biases() + (s.no_repeat_ngram > 0 ? context : 0);
    bool is_scaled = false;
    for (const SamplerStage stage : stages_) {
      const bool is_greedy = stage == SamplerStage::temperature && s.temperature <= 0;
      if (is_greedy || stage == SamplerStage::top_k) {
        const uint64_t length = lowered + (is_greedy ? 1 : s.top_k);
        if (length > longest) return {};
        return std::min<uint32_t>(length, vocabulary_size_);
      }
      if (stage == SamplerStage::temperature && !has_dynamic_temperature(s)) {
        is_scaled = true;
        continue;
      }
      const bool raises =
          stage == SamplerStage::penalties &&
          (s.repeat_penalty < 1 || s.presence_penalty < 0 || s.frequency_penalty < 0);
      if (!uses_history(stage) || raises || is_scaled) return {};
      lowered += std::min(stage == SamplerStage::dry ? s.dry_window : s.penalty_window, context);
    }
    return {};
  }

  std::span<const float> masked(std::span<const float> row) {
    if (!is_masked()) return row;
    const TokenMask* by_grammar = matcher_ ? &matcher_->allowed() : nullptr;
    masked_row_.assign(row.size(), -HUGE_VALF);
    for (size_t first = 0; first < row.size(); first += 64) {
      uint64_t bits = by_grammar != nullptr ? by_grammar->word(first / 64) : UINT64_MAX;
      if (!settings_.allowed.empty()) bits &= allowed_.word(first / 64);
      if (row.size() - first < 64) bits &= (uint64_t{1} << (row.size() - first)) - 1;
      for (; bits != 0; bits &= bits - 1) {
        const size_t token = first + std::countr_zero(bits);
        masked_row_[token] = row[token];
      }
    }
    return masked_row_;
  }

  void apply_bans_and_biases() {
    for (const TokenId token : settings_.banned) pool_.mark_out(token);
    for (const LogitBias& each : settings_.biases) {
      if (each.bias == -HUGE_VALF) pool_.mark_out(each.token);
      if (float* logit = pool_.find(each.token)) *logit = to_logit(double{*logit} + each.bias);
    }
    if (history_.answer_length() < settings_.min_tokens) {
      for (const TokenId token : index_->end_tokens()) pool_.mark_out(token);
    }
    history_.ban(pool_);
    pool_.sweep();
  }

  TokenId last_resort() const {
    // An answer that its grammar has finished ends, even if it was asked not to.
    if (matcher_ && matcher_->is_complete() && !index_->end_tokens().empty())
      return index_->end_tokens()[0];
    fail("no token is left to choose{}. Drop --ignore-eos, or loosen the bans.",
         matcher_ ? " that fits the grammar" : "");
  }

  const SamplerSettings settings_;
  uint32_t vocabulary_size_;
  std::shared_ptr<const TokenIndex> index_;
  std::vector<SamplerStage> stages_;
  TokenHistory history_;
  FeedbackDraw feedback_;
  std::optional<uint32_t> shortlist_;  ///< So many of the best are all that matter.
  std::optional<GrammarMatcher> matcher_;
  TokenMask allowed_;
  std::vector<float> masked_row_;
  CandidatePool pool_;
};

Sampler::Sampler(SamplerSettings settings, uint32_t vocabulary_size)
    : Sampler(std::move(settings), vocabulary_size, {}, 8192, nullptr) {}

Sampler::Sampler(SamplerSettings settings, uint32_t vocabulary_size,
                 std::span<const TokenId> prompt, uint32_t context,
                 std::shared_ptr<const TokenIndex> index)
    : chain_(std::make_unique<Chain>(std::move(settings), vocabulary_size, prompt, context,
                                     std::move(index))) {}

Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

OutputWish Sampler::wish() const { return chain_->wish(); }

TokenId Sampler::sample(std::span<const float> logits, uint32_t position) {
  return chain_->sample({.row = logits}, position);
}

TokenId Sampler::sample(const StepOutput& output, uint32_t position) {
  return chain_->sample(output, position);
}

void Sampler::accept(TokenId token) { chain_->accept(token); }

std::vector<double> Sampler::latest_probabilities() const { return chain_->latest_probabilities(); }

}  // namespace caravan
