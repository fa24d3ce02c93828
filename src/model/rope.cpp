#include "model/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/portable_math.h"

namespace caravan {
namespace {

using Scaling = RopeSpec::Scaling;

// Llama 3 and YaRN both leave quick pairs alone, slow the others by the factor, and blend between.
double blend(double frequency, double factor, double slowed_part) {
  const double slowed = std::clamp(slowed_part, 0.0, 1.0);
  return frequency * (1 - slowed + slowed / factor);
}

double llama3_slowed_part(const RopeSpec& rope, double frequency) {
  const double turns = rope.original_context * frequency / (2 * std::numbers::pi);
  if (turns <= rope.low_frequency_factor) return 1;
  if (turns >= rope.high_frequency_factor) return 0;
  return (rope.high_frequency_factor - turns) /
         (rope.high_frequency_factor - rope.low_frequency_factor);
}

double yarn_slowed_part(const RopeSpec& rope, uint32_t pair) {
  // The pair that makes this many turns over the original context.
  const auto pair_turning = [&](double turns) {
    return rope.values * portable::log(rope.original_context / (turns * 2 * std::numbers::pi)) /
           (2 * portable::log(rope.theta));
  };
  double first = pair_turning(rope.beta_fast);
  double last = pair_turning(rope.beta_slow);
  if (rope.truncate) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, rope.values - 1.0);
  return (pair - first) / (last == first ? 0.001 : last - first);
}

double scaled_frequency(const RopeSpec& rope, uint32_t pair, uint32_t context) {
  const double frequency = portable::pow(rope.theta, -2.0 * pair / rope.values);
  switch (rope.scaling) {
    case Scaling::none: break;
    case Scaling::linear: return frequency / rope.factor;
    case Scaling::llama3: return blend(frequency, rope.factor, llama3_slowed_part(rope, frequency));
    case Scaling::yarn: return blend(frequency, rope.factor, yarn_slowed_part(rope, pair));
    case Scaling::divisors: return frequency / rope.short_divisors[pair];
    case Scaling::long_rope:
      return frequency /
             (context > rope.original_context ? rope.long_divisors : rope.short_divisors)[pair];
  }
  return frequency;
}

double attention_factor(const RopeSpec& rope) {
  if (rope.attention_factor != 0) return rope.attention_factor;
  if (rope.factor <= 1) return 1;
  if (rope.scaling == Scaling::yarn) return 1 + 0.1 * portable::log(rope.factor);
  if (rope.scaling != Scaling::long_rope) return 1;
  return std::sqrt(1 + portable::log(rope.factor) / portable::log(rope.original_context));
}

}  // namespace

RopeTable rope_table(const RopeSpec& rope, uint32_t context) {
  RopeTable table{.factor = static_cast<float>(attention_factor(rope))};
  for (uint32_t pair = 0; pair < rope.values / 2; ++pair) {
    table.frequencies.push_back(static_cast<float>(scaled_frequency(rope, pair, context)));
  }
  return table;
}

}  // namespace caravan
