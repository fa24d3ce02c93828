#include "sample/feedback.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/portable_math.h"
#include "sample/gumbel.h"
#include "sample/stages.h"

namespace caravan {

FeedbackDraw::FeedbackDraw(const SamplerSettings& settings, uint32_t vocabulary_size)
    : settings_(settings),
      vocabulary_size_(vocabulary_size),
      most_surprise_(2.0 * settings.mirostat_tau),
      average_probability_(settings.adaptive_target) {}

TokenId FeedbackDraw::draw(CandidatePool& pool, uint32_t position) {
  if (settings_.mirostat == 1) pool.keep_best(mirostat_count(pool));
  if (settings_.mirostat == 2) {
    pool.keep_as_likely_as(portable::exp(std::min(-most_surprise_, 0.0) * std::numbers::ln2),
                           pool.softmax());
  }
  if (settings_.skew != 0) skew_probabilities(settings_.skew, pool);
  if (settings_.mirostat == 0 && settings_.adaptive_target < 0) {
    return pool.draw(settings_.seed, position).token;
  }
  const CandidatePool::Softmax softmax = pool.softmax();
  const Candidate winner = settings_.mirostat != 0 ? pool.draw(settings_.seed, position)
                                                   : draw_near_target(pool, softmax, position);
  drawn_ = winner.token;
  drawn_log_probability_ = softmax.log_probability(winner.logit);
  return winner.token;
}

void FeedbackDraw::accept(TokenId token) {
  if (std::exchange(drawn_, std::nullopt) != token) return;
  const double surprise = -drawn_log_probability_ * std::numbers::log2e;
  most_surprise_ -= settings_.mirostat_eta * (surprise - settings_.mirostat_tau);
  average_probability_ += (1.0 - settings_.adaptive_decay) *
                          (portable::exp(drawn_log_probability_) - average_probability_);
}

// Basu et al., 2021: fits Zipf's exponent to the best 100, and finds the k whose surprise is μ.
size_t FeedbackDraw::mirostat_count(CandidatePool& pool) const {
  const size_t fitted = std::min<size_t>(pool.size(), 100);
  pool.sort_best(fitted);
  const std::span best = pool.candidates();
  double products = 0;
  double squares = 0;
  for (size_t i = 0; i + 1 < fitted; ++i) {
    const double step = portable::log((i + 2.0) / (i + 1.0));
    products += step * (double{best[i].logit} - best[i + 1].logit) / pool.temperature();
    squares += step * step;
  }
  if (products <= 0) return pool.size();
  const double exponent = products / squares;
  const double excess = exponent - 1;
  const double log_size = portable::log(vocabulary_size_);
  const double scale =
      std::abs(excess) < 1e-9 ? 1 / log_size : excess / (1 - portable::exp(-excess * log_size));
  const double log_count = (portable::log(scale) + most_surprise_ * std::numbers::ln2) / exponent;
  return static_cast<size_t>(portable::exp(std::clamp(log_count, 0.0, 21.0)));
}

Candidate FeedbackDraw::draw_near_target(const CandidatePool& pool,
                                         const CandidatePool::Softmax& softmax,
                                         uint32_t position) const {
  // The constants are llama.cpp's.
  constexpr double width = 0.3;
  constexpr double sharpness = 10;
  const double target =
      std::clamp(2.0 * settings_.adaptive_target - average_probability_, 0.0, 1.0);
  GumbelRace race(settings_.seed, position, 1);
  for (const Candidate& candidate : pool.candidates()) {
    const double distance = std::abs(softmax.probability(candidate.logit) - target) / width;
    race.enter({to_logit(-sharpness * distance * distance / (1 + distance)), candidate.token});
  }
  return *std::ranges::find(pool.candidates(), race.winner().token, &Candidate::token);
}

}  // namespace caravan
