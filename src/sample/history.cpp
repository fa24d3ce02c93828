#include "sample/history.h"

#include <algorithm>
#include <cmath>

#include "kernels/portable_math.h"
#include "sample/stages.h"

namespace caravan {

TokenHistory::TokenHistory(const SamplerSettings& settings, const TokenIndex* index,
                           std::span<const TokenId> prompt, uint32_t context)
    : settings_(settings), index_(index) {
  size_t needed = settings.no_repeat_ngram > 0 ? context : 0;
  for (const std::string& word : settings.bad_words) {
    const std::string bare = word.substr(std::min(word.find_first_not_of(' '), word.size()));
    if (bare.empty()) continue;
    for (const std::string& spelled : {bare, " " + bare}) {
      std::vector<TokenId> tokens = index->tokenizer().encode(spelled, {.add_special = false});
      needed = std::max(needed, tokens.size());
      if (!tokens.empty()) bad_words_.push_back(std::move(tokens));
    }
  }
  for (const SamplerStage stage : active_stages(settings)) {
    if (stage == SamplerStage::penalties)
      needed = std::max<size_t>(needed, settings.penalty_window);
    if (stage != SamplerStage::dry) continue;
    needed = std::max<size_t>(needed, settings.dry_window);
    for (const std::string& breaker : settings.dry_breakers) {
      longest_breaker_ = std::max(longest_breaker_, breaker.size());
    }
  }
  capacity_ = std::min<size_t>(needed, context);
  tokens_.reserve(2 * capacity_);
  mentions_.reserve(capacity_);
  matches_.reserve(capacity_ + 1);
  text_tail_.reserve(2 * longest_breaker_);
  for (const TokenId token : prompt) accept(token);
  answer_length_ = 0;
}

void TokenHistory::accept(TokenId token) {
  ++answer_length_;
  if (capacity_ == 0) return;
  if (tokens_.size() == 2 * capacity_) tokens_.erase(tokens_.begin(), tokens_.begin() + capacity_);
  tokens_.push_back(token);
  ++since_breaker_;
  if (longest_breaker_ > 0) note_breakers(index_->text(token));
}

bool TokenHistory::holds_breaker(std::string_view text) const {
  return std::ranges::any_of(settings_.dry_breakers, [text](const std::string& breaker) {
    return !breaker.empty() && text.find(breaker) != std::string_view::npos;
  });
}

void TokenHistory::note_breakers(std::string_view text) {
  const size_t old_size = text_tail_.size();
  text_tail_ += text.substr(0, longest_breaker_);
  const auto ends_here = [&](const std::string& breaker) {
    const size_t from = old_size + 1 - std::min(old_size + 1, breaker.size());
    return !breaker.empty() && text_tail_.find(breaker, from) != std::string::npos;
  };
  if (holds_breaker(text) || std::ranges::any_of(settings_.dry_breakers, ends_here))
    since_breaker_ = 0;
  if (text.size() > longest_breaker_) text_tail_ = text.substr(text.size() - longest_breaker_);
  text_tail_.erase(0, text_tail_.size() - std::min(text_tail_.size(), longest_breaker_));
}

std::span<const TokenId> TokenHistory::latest(uint32_t count) const {
  return std::span(tokens_).last(std::min<size_t>({count, capacity_, tokens_.size()}));
}

// The Z algorithm, from the end.
void TokenHistory::match_suffixes(std::span<const TokenId> tokens) {
  const size_t size = tokens.size();
  const auto back = [&](size_t distance) { return tokens[size - 1 - distance]; };
  matches_.assign(size + 1, 0);
  for (size_t shift = 1, box = 0, box_end = 0; shift < size; ++shift) {
    size_t length = shift < box_end ? std::min<size_t>(matches_[shift - box], box_end - shift) : 0;
    while (shift + length < size && back(length) == back(shift + length)) ++length;
    matches_[shift] = length;
    if (shift + length > box_end) {
      box = shift;
      box_end = shift + length;
    }
  }
}

void TokenHistory::ban(CandidatePool& pool) {
  const std::span tokens = latest(SamplerSettings::whole_context);
  for (const std::vector<TokenId>& word : bad_words_) {
    const std::span start = std::span(word).first(word.size() - 1);
    if (std::ranges::equal(start, latest(start.size()))) pool.mark_out(word.back());
  }
  if (settings_.no_repeat_ngram == 0) return;
  match_suffixes(tokens);
  for (size_t shift = 1; shift <= tokens.size(); ++shift) {
    if (matches_[shift] + 1 >= settings_.no_repeat_ngram)
      pool.mark_out(tokens[tokens.size() - shift]);
  }
}

void TokenHistory::apply_penalties(CandidatePool& pool) {
  const std::span window = latest(settings_.penalty_window);
  mentions_.clear();
  for (size_t i = 0; i < window.size(); ++i) {
    const bool counts = settings_.penalize_prompt || window.size() - i <= answer_length_;
    mentions_.push_back({window[i], counts ? 1U : 0U});
  }
  std::sort(mentions_.begin(), mentions_.end());
  for (size_t i = 0; i < mentions_.size();) {
    const TokenId token = mentions_[i].token;
    double count = 0;
    for (; i < mentions_.size() && mentions_[i].token == token; ++i) count += mentions_[i].value;
    float* logit = pool.find(token);
    if (logit == nullptr || (!settings_.penalize_newline && index_->text(token) == "\n")) continue;
    const double repeat = settings_.repeat_penalty;
    *logit = to_logit((*logit > 0 ? *logit / repeat : *logit * repeat) -
                      count * settings_.frequency_penalty -
                      (count > 0 ? settings_.presence_penalty : 0));
  }
}

void TokenHistory::apply_dry(CandidatePool& pool) {
  const std::span window = latest(settings_.dry_window);
  match_suffixes(window);
  mentions_.clear();
  for (size_t shift = 1; shift < window.size(); ++shift) {
    const uint32_t length = std::min(matches_[shift], since_breaker_);
    if (length > 0 && length >= settings_.dry_allowed_length) {
      mentions_.push_back({window[window.size() - shift], length});
    }
  }
  std::sort(mentions_.begin(), mentions_.end());
  for (size_t i = 0; i < mentions_.size(); ++i) {
    const auto [token, length] = mentions_[i];
    const bool is_longest = i + 1 == mentions_.size() || mentions_[i + 1].token != token;
    float* logit = is_longest ? pool.find(token) : nullptr;
    if (logit == nullptr || (longest_breaker_ > 0 && holds_breaker(index_->text(token)))) continue;
    const double growth =
        (length - settings_.dry_allowed_length) * portable::log(settings_.dry_base);
    *logit = to_logit(*logit - settings_.dry_multiplier * portable::exp(std::min(growth, 200.0)));
  }
}

}  // namespace caravan
