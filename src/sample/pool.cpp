#include "sample/pool.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/portable_math.h"
#include "sample/candidates.h"
#include "sample/gumbel.h"

namespace caravan {
namespace {

bool is_out(float logit) { return logit == -std::numeric_limits<float>::infinity(); }

// A million tokens this far behind change no sum by a float's last bit.
double odds_at(double behind) { return behind < -32 ? 0 : portable::exp(behind); }

}  // namespace

float to_logit(double value) {
  constexpr double most = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(value, -most, most));
}

void CandidatePool::load(std::span<const float> row) {
  candidates_.resize(row.size());
  size_t count = 0;
  for (TokenId token = 0; token < row.size(); ++token) {
    candidates_[count] = {row[token], token};
    count += is_out(row[token]) ? 0 : 1;
  }
  candidates_.resize(count);
  temperature_ = 1;
  by_token_ = true;
}

void CandidatePool::load(std::span<const Candidate> best) {
  candidates_.assign(best.begin(), best.end());
  temperature_ = 1;
  by_token_ = false;
}

void CandidatePool::load_best(std::span<const float> row, size_t count) {
  candidates_.resize(count);
  candidates_.resize(select_best(row, 0, candidates_).size());
  temperature_ = 1;
  by_token_ = false;
}

Candidate CandidatePool::best() const {
  return *std::min_element(candidates_.begin(), candidates_.end());
}

void CandidatePool::sort_by_token() {
  if (!by_token_) std::ranges::sort(candidates_, {}, &Candidate::token);
  by_token_ = true;
}

float* CandidatePool::find(TokenId token) {
  if (temperature_ != 1) reweigh([this](float logit) { return to_logit(logit / temperature_); });
  sort_by_token();
  const auto found = std::ranges::lower_bound(candidates_, token, {}, &Candidate::token);
  return found == candidates_.end() || found->token != token || is_out(found->logit)
             ? nullptr
             : &found->logit;
}

void CandidatePool::mark_out(TokenId token) {
  if (float* logit = find(token)) *logit = -std::numeric_limits<float>::infinity();
}

void CandidatePool::sweep() {
  std::erase_if(candidates_, [](const Candidate& candidate) { return is_out(candidate.logit); });
}

void CandidatePool::divide_by(double temperature) {
  // No two floats are close enough for a lower temperature to give the second a chance.
  if (temperature < 1e-60) {
    keep_best(1);
  } else {
    temperature_ *= temperature;
  }
}

double CandidatePool::Softmax::probability(float logit) const {
  return portable::exp(log_probability(logit));
}

CandidatePool::Softmax CandidatePool::softmax() const {
  const double highest = best().logit;
  double total = 0;
  for (const Candidate& other : candidates_)
    total += odds_at((other.logit - highest) / temperature_);
  return {highest, temperature_, portable::log(total)};
}

double CandidatePool::entropy(const Softmax& softmax) const {
  double sum = 0;
  for (const Candidate& candidate : candidates_) {
    const double log_probability = softmax.log_probability(candidate.logit);
    sum -= odds_at(log_probability) * log_probability;
  }
  return sum;
}

void CandidatePool::sort_best(size_t count) {
  by_token_ = false;
  if (count >= size()) {
    std::sort(candidates_.begin(), candidates_.end());
  } else {
    std::partial_sort(candidates_.begin(), candidates_.begin() + count, candidates_.end());
  }
}

void CandidatePool::keep_best(size_t count) {
  sort_best(count);
  candidates_.resize(std::min(count, size()));
}

void CandidatePool::drop_best(size_t count) {
  sort_best(count);
  candidates_.erase(candidates_.begin(), candidates_.begin() + count);
  // Later sums must not depend on the order in which a library leaves the unsorted rest.
  sort_by_token();
}

void CandidatePool::keep_from(double least_logit) {
  const double least = std::min<double>(least_logit, best().logit);
  std::erase_if(candidates_, [least](const Candidate& other) { return other.logit < least; });
}

void CandidatePool::keep_as_likely_as(double probability, const Softmax& softmax) {
  if (probability < 1e-300) return;
  keep_from(softmax.best + temperature_ * (portable::log(probability) + softmax.log_total));
}

void CandidatePool::keep_mass_near(double logit, double mass) {
  const double highest = best().logit;
  const auto odds = [&](const Candidate& other) {
    return odds_at((other.logit - highest) / temperature_);
  };
  const auto nearer = [logit](const Candidate& a, const Candidate& b) {
    const double difference = std::abs(a.logit - logit) - std::abs(b.logit - logit);
    return difference != 0 ? difference < 0 : a < b;
  };
  uint64_t total = 0;
  for (const Candidate& other : candidates_) total += static_cast<uint64_t>(odds(other) * 0x1p40);
  const double wanted = mass * static_cast<double>(total) * 0x1p-40;

  // What is kept is mostly little, so sort only as far as it reaches.
  by_token_ = false;
  double so_far = 0;
  auto sorted_end = candidates_.begin();
  for (auto next = candidates_.begin(); next != candidates_.end(); ++next) {
    if (next == sorted_end) {
      sorted_end += std::min(candidates_.end() - next, 64 + 7 * (next - candidates_.begin()));
      if (next == candidates_.begin()) {
        std::partial_sort(next, sorted_end, candidates_.end(), nearer);
      } else {
        std::nth_element(next, sorted_end, candidates_.end(), nearer);
        std::sort(next, sorted_end, nearer);
      }
    }
    so_far += odds(*next);
    if (so_far >= wanted) {
      candidates_.erase(next + 1, candidates_.end());
      return;
    }
  }
}

Candidate CandidatePool::draw(uint64_t seed, uint32_t position) const {
  if (size() == 1) return candidates_[0];
  GumbelRace race(seed, position, temperature_);
  for (const Candidate& candidate : candidates_) race.enter(candidate);
  return race.winner();
}

}  // namespace caravan
