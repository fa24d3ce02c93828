#pragma once

#include <span>
#include <vector>

#include "sample/output.h"

namespace caravan {

/// The tokens still in the running for one position. Their probabilities are the softmax of their
/// logits over a temperature, which is held apart so that it rounds nothing.
///
/// Only loading and `sweep` may leave it empty; every cut keeps at least one token.
class CandidatePool {
 public:
  void reserve(size_t count) { candidates_.reserve(count); }
  /// Takes all but those at −∞.
  void load(std::span<const float> row);
  void load(std::span<const Candidate> best);
  void load_best(std::span<const float> row, size_t count);

  std::span<const Candidate> candidates() const { return candidates_; }
  size_t size() const { return candidates_.size(); }
  Candidate best() const;

  /// The token's logit, to change; null if it is out.
  float* find(TokenId token);
  /// The next `sweep` removes it.
  void mark_out(TokenId token);
  void sweep();
  void divide_by(double temperature);
  double temperature() const { return temperature_; }

  /// Gives the natural logarithm of a logit's probability.
  struct Softmax {
    double best;
    double temperature;
    double log_total;

    double log_probability(float logit) const { return (logit - best) / temperature - log_total; }
    double probability(float logit) const;
  };
  Softmax softmax() const;
  double entropy(const Softmax& softmax) const;

  /// Puts the best `count` first, in order.
  void sort_best(size_t count);
  void sort_by_token();
  void keep_best(size_t count);
  void keep_from(double least_logit);
  void keep_as_likely_as(double probability, const Softmax& softmax);
  /// Keeps the fewest that have this probability, taking first those nearest to `logit`.
  void keep_mass_near(double logit, double mass);
  void drop_best(size_t count);

  /// Gives each, in the present order, the new logit that `weigh` returns, at a temperature of 1.
  template <class Weigh>
  void reweigh(Weigh weigh) {
    for (Candidate& candidate : candidates_) candidate.logit = weigh(candidate.logit);
    temperature_ = 1;
  }

  Candidate draw(uint64_t seed, uint32_t position) const;

 private:
  std::vector<Candidate> candidates_;
  double temperature_ = 1;
  bool by_token_ = false;
};

/// The nearest finite float.
float to_logit(double value);

}  // namespace caravan
