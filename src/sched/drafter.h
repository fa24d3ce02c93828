#pragma once

#include <memory>
#include <span>

#include "sample/settings.h"

namespace caravan {

/// Guesses how one text goes on. A guess changes only the speed, never the answer. It allocates
/// only at construction, and what it returns lasts until its next call.
class Draft {
 public:
  virtual ~Draft() = default;

  /// For each token that it could guess after `text`, the chance of its being right if those before
  /// it are. It learns from how the text has grown since the last call.
  virtual std::span<const float> chances(std::span<const TokenId> text) = 0;
  /// At most `count` of those tokens.
  virtual std::span<const TokenId> guess(std::span<const TokenId> text, uint32_t count) = 0;
  virtual double seconds_per_guess() const { return 0; }
};

/// Makes a Draft for each answer. It must outlive them.
class Drafter {
 public:
  virtual ~Drafter() = default;

  virtual std::unique_ptr<Draft> begin(const SamplerSettings& sampling) = 0;
};

/// Calls `on_score(index, hit)` for each guess that followed `length` tokens, up to the first wrong
/// one and as far as `text` has grown since.
template <class OnScore>
void score_guesses(std::span<const TokenId> guesses, std::span<const TokenId> text, size_t length,
                   const OnScore& on_score) {
  bool hit = true;
  for (uint32_t i = 0; hit && i < guesses.size() && length + i < text.size(); ++i) {
    hit = text[length + i] == guesses[i];
    on_score(i, hit);
  }
}

/// How often guesses of one kind were right lately.
class HitRate {
 public:
  /// The prior counts as a few guesses.
  constexpr explicit HitRate(float prior) : hits_(3 * prior) {}

  void add(bool hit) {
    hits_ = memory * hits_ + (hit ? 1.0F : 0.0F);
    tries_ = memory * tries_ + 1;
  }
  float chance() const { return hits_ / tries_; }

 private:
  static constexpr float memory = 0.97F;
  float hits_;
  float tries_ = 3;
};

}  // namespace caravan
