#include "sched/ngram_drafter.h"

#include <algorithm>
#include <array>
#include <bit>

#include "sched/scheduler.h"

namespace caravan {
namespace {

constexpr uint32_t longest_ngram = 16;

class NgramDraft final : public Draft {
 public:
  std::span<const float> chances(std::span<const TokenId> text) override {
    score_guesses(std::span(guesses_).first(guessed_), text, length_,
                  [&](uint32_t guess, bool hit) { rate(matched_ + guess).add(hit); });
    look_up(text);
    for (uint32_t i = 0; i < guessed_; ++i) chances_[i] = rate(matched_ + i).chance();
    return std::span(chances_).first(guessed_);
  }

  std::span<const TokenId> guess(std::span<const TokenId> /*text*/, uint32_t count) override {
    return std::span(guesses_).first(std::min(count, guessed_));
  }

 private:
  // A right guess makes the match one longer.
  HitRate& rate(uint32_t matched) {
    return rates_[matched < 4 ? matched - 1 : std::bit_width(std::min(matched, longest_ngram))];
  }

  void look_up(std::span<const TokenId> text) {
    length_ = text.size();
    matched_ = 0;
    size_t source = 0;
    for (size_t end = length_; end-- > 1 && matched_ < longest_ngram;) {
      const uint32_t most = std::min<size_t>(end, longest_ngram);
      uint32_t same = 0;
      while (same < most && text[end - 1 - same] == text[length_ - 1 - same]) ++same;
      if (same <= matched_) continue;
      matched_ = same;
      source = end;
    }
    guessed_ = matched_ == 0 ? 0 : guesses_.size();
    // What runs into the text's end goes on with the same period.
    for (uint32_t i = 0; i < guessed_; ++i) guesses_[i] = text[source + i % (length_ - source)];
  }

  /// For matches of 1, 2, 3, 4 to 7, 8 to 15, and more tokens.
  std::array<HitRate, 6> rates_{HitRate(0.1F),  HitRate(0.25F), HitRate(0.4F),
                                HitRate(0.55F), HitRate(0.75F), HitRate(0.9F)};
  std::array<TokenId, max_draft_tokens> guesses_{};
  std::array<float, max_draft_tokens> chances_{};
  size_t length_ = 0;
  uint32_t matched_ = 0;
  uint32_t guessed_ = 0;
};

}  // namespace

std::unique_ptr<Draft> NgramDrafter::begin(const SamplerSettings& /*sampling*/) {
  return std::make_unique<NgramDraft>();
}

}  // namespace caravan
