#include "sample/sampler.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/mix.h"
#include "kernels/portable_math.h"

namespace caravan {
namespace {

constexpr float lowest_logit = -std::numeric_limits<float>::infinity();

// The noise below lies within (−3.7, 36.8), so a token further behind than this cannot win.
constexpr double gumbel_span = 41;

double gumbel_noise(uint64_t seed, uint32_t position, TokenId token) {
  const uint64_t bits = mix64(mix64(seed) ^ mix64(uint64_t{position} << 32 | token));
  const double uniform = (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
  return -portable::log(-portable::log(uniform));
}

// Without a branch, so that it becomes vector code.
template <size_t count>
bool any_above(const float* logits, float threshold) {
  int above = 0;
  for (size_t i = 0; i < count; ++i) above |= logits[i] > threshold ? 1 : 0;
  return above != 0;
}

}  // namespace

class Sampler::Chain {
 public:
  Chain(SamplerSettings settings, uint32_t vocabulary_size);
  TokenId sample(std::span<const float> logits, uint32_t position);

 private:
  void keep_best(std::span<const float> logits, size_t count);
  void cut_to_top_p();
  TokenId draw(uint32_t position) const;

  SamplerSettings settings_;
  std::vector<Candidate> candidates_;
};

Sampler::Sampler(SamplerSettings settings, uint32_t vocabulary_size)
    : Sampler(std::move(settings), vocabulary_size, {}, 0, nullptr) {}
Sampler::Sampler(SamplerSettings settings, uint32_t vocabulary_size, std::span<const TokenId>,
                 uint32_t, std::shared_ptr<const TokenIndex>)
    : chain_(std::make_unique<Chain>(std::move(settings), vocabulary_size)) {}
Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;
OutputWish Sampler::wish() const { return {}; }
TokenId Sampler::sample(std::span<const float> logits, uint32_t position) {
  return chain_->sample(logits, position);
}
TokenId Sampler::sample(const StepOutput& output, uint32_t position) {
  return sample(output.row, position);
}
void Sampler::accept(TokenId) {}

Sampler::Chain::Chain(SamplerSettings settings, uint32_t vocabulary_size)
    : settings_(std::move(settings)) {
  if (settings_.temperature <= 0) settings_.top_k = 1;
  if (settings_.top_k == 0 || settings_.top_k > vocabulary_size) settings_.top_k = vocabulary_size;
  std::ranges::sort(settings_.banned);
  candidates_.reserve(settings_.top_k);
}

TokenId Sampler::Chain::sample(std::span<const float> logits, uint32_t position) {
  keep_best(logits, settings_.top_k);
  if (candidates_.empty()) fail("every token of this model ends an answer. Drop --ignore-eos.");
  if (candidates_.size() == 1) return candidates_[0].token;

  std::iter_swap(candidates_.begin(), std::min_element(candidates_.begin(), candidates_.end()));
  if (settings_.top_p < 1) cut_to_top_p();
  if (settings_.min_p > 0) {
    const double least = candidates_[0].logit + std::min(portable::log(settings_.min_p), 0.0);
    std::erase_if(candidates_, [least](const Candidate& other) { return other.logit < least; });
  }
  return draw(position);
}

void Sampler::Chain::keep_best(std::span<const float> logits, size_t count) {
  // Once full, the candidates are a heap with the worst on top, which few later logits beat.
  constexpr size_t stride = 32;
  candidates_.clear();
  float threshold = lowest_logit;
  for (TokenId token = 0; token < logits.size(); ++token) {
    while (token % stride == 0 && token + stride < logits.size() &&
           !any_above<stride>(&logits[token], threshold)) {
      token += stride;
    }
    if (logits[token] <= threshold || std::ranges::binary_search(settings_.banned, token)) continue;
    if (candidates_.size() == count) {
      std::pop_heap(candidates_.begin(), candidates_.end());
      candidates_.back() = {logits[token], token};
      std::push_heap(candidates_.begin(), candidates_.end());
    } else {
      candidates_.push_back({logits[token], token});
      if (candidates_.size() < count) continue;
      std::make_heap(candidates_.begin(), candidates_.end());
    }
    threshold = candidates_.front().logit;
  }
}

void Sampler::Chain::cut_to_top_p() {
  const double best = candidates_[0].logit;
  const auto odds = [best](const Candidate& other) { return portable::exp(other.logit - best); };
  // In fixed point the total does not depend on the order that the heap left.
  uint64_t total = 0;
  for (const Candidate& other : candidates_) total += static_cast<uint64_t>(odds(other) * 0x1p40);
  const double wanted = settings_.top_p * static_cast<double>(total) * 0x1p-40;

  // The nucleus is mostly small, so sort only as far as it reaches.
  double so_far = 0;
  auto sorted_end = candidates_.begin();
  for (auto next = candidates_.begin(); next != candidates_.end(); ++next) {
    if (next == sorted_end) {
      sorted_end += std::min(candidates_.end() - next, 64 + 3 * (next - candidates_.begin()));
      std::partial_sort(next, sorted_end, candidates_.end());
    }
    so_far += odds(*next);
    if (so_far >= wanted) {
      candidates_.erase(next + 1, candidates_.end());
      return;
    }
  }
}

TokenId Sampler::Chain::draw(uint32_t position) const {
  TokenId winner = 0;
  double highest = lowest_logit;
  for (const Candidate& candidate : candidates_) {
    const double behind = (double{candidate.logit} - candidates_[0].logit) / settings_.temperature;
    if (behind < -gumbel_span) continue;
    const double score = behind + gumbel_noise(settings_.seed, position, candidate.token);
    if (score > highest || (score == highest && candidate.token < winner)) {
      highest = score;
      winner = candidate.token;
    }
  }
  return winner;
}

}  // namespace caravan
