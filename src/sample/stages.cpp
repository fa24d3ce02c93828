#include "sample/stages.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/mix.h"
#include "kernels/portable_math.h"

namespace caravan {
namespace {

constexpr double cutoff_unit = 1e-4;

bool is_switched_on(SamplerStage stage, const SamplerSettings& s) {
  switch (stage) {
    case SamplerStage::penalties:
      return s.penalty_window > 0 &&
             (s.repeat_penalty != 1 || s.presence_penalty != 0 || s.frequency_penalty != 0);
    case SamplerStage::dry: return s.dry_multiplier > 0 && s.dry_base >= 1 && s.dry_window > 0;
    case SamplerStage::top_n_sigma: return s.top_n_sigma > 0;
    case SamplerStage::top_k: return s.top_k > 0;
    case SamplerStage::tail_free: return s.tail_free < 1;
    case SamplerStage::typical: return s.typical < 1;
    case SamplerStage::top_p: return s.top_p < 1;
    case SamplerStage::min_p: return s.min_p > 0;
    case SamplerStage::top_a: return s.top_a > 0;
    case SamplerStage::eta: return s.eta_cutoff > 0;
    case SamplerStage::epsilon: return s.epsilon_cutoff > 0;
    case SamplerStage::xtc: return s.xtc_probability > 0 && s.xtc_threshold <= 0.5F;
    case SamplerStage::smoothing: return s.smoothing_factor > 0;
    case SamplerStage::temperature: return true;
  }
  return false;
}

// For a base from 0 to 1 and an exponent of 0 or more.
double fraction_power(double base, double exponent) {
  if (base < 1e-300) return exponent == 0 ? 1 : 0;
  return portable::pow(std::min(base, 1.0), exponent);
}

void cut_by_deviations(double count, CandidatePool& pool) {
  double sum = 0;
  for (const Candidate& candidate : pool.candidates()) sum += candidate.logit;
  const double mean = sum / pool.size();
  double squares = 0;
  for (const Candidate& other : pool.candidates())
    squares += (other.logit - mean) * (other.logit - mean);
  pool.keep_from(pool.best().logit - count * std::sqrt(squares / pool.size()));
}

void cut_tail(double share, CandidatePool& pool) {
  if (pool.size() <= 2) return;
  const CandidatePool::Softmax softmax = pool.softmax();
  pool.sort_best(pool.size());
  // Sums the second differences until they exceed `enough`, and says how far that went.
  const auto sum_bends = [&](double enough) {
    const std::span sorted = pool.candidates();
    double sum = 0;
    double first = softmax.probability(sorted[0].logit);
    double second = softmax.probability(sorted[1].logit);
    for (size_t i = 0; i + 2 < sorted.size(); ++i) {
      const double third = softmax.probability(sorted[i + 2].logit);
      sum += std::abs(first - 2 * second + third);
      if (sum > enough && i > 0) return std::pair(sum, i);
      first = std::exchange(second, third);
    }
    return std::pair(sum, sorted.size());
  };
  pool.keep_best(sum_bends(share * sum_bends(HUGE_VAL).first).second);
}

void cut_to_typical(double mass, CandidatePool& pool) {
  const CandidatePool::Softmax softmax = pool.softmax();
  // The logit whose surprise is the entropy.
  pool.keep_mass_near(
      softmax.best + softmax.temperature * (softmax.log_total - pool.entropy(softmax)), mass);
}

void cut_by_probability(SamplerStage stage, const SamplerSettings& settings, CandidatePool& pool) {
  const CandidatePool::Softmax softmax = pool.softmax();
  double least = settings.epsilon_cutoff * cutoff_unit;
  if (stage == SamplerStage::top_a) least = settings.top_a * portable::exp(-2 * softmax.log_total);
  if (stage == SamplerStage::eta) {
    const double eta = settings.eta_cutoff * cutoff_unit;
    least = std::min(eta, std::sqrt(eta) * portable::exp(-pool.entropy(softmax)));
  }
  pool.keep_as_likely_as(least, softmax);
}

void exclude_top_choices(const SamplerSettings& settings, uint32_t position, CandidatePool& pool) {
  // The noise of an id that no token has.
  const uint64_t bits = mix64(mix64(settings.seed) ^ mix64(uint64_t{position} << 32 | UINT32_MAX));
  if (static_cast<double>(bits >> 11) * 0x1p-53 >= settings.xtc_probability) return;
  const CandidatePool::Softmax softmax = pool.softmax();
  const double least =
      settings.xtc_threshold > 0 ? portable::log(settings.xtc_threshold) : -HUGE_VAL;
  const size_t likely = std::ranges::count_if(pool.candidates(), [&](const Candidate& other) {
    return softmax.log_probability(other.logit) >= least;
  });
  if (likely > 1) pool.drop_best(likely - 1);
}

void smooth(double factor, double curve, CandidatePool& pool) {
  const double best = pool.best().logit;
  const double temperature = pool.temperature();
  pool.reweigh([&](float logit) {
    const double d = (logit - best) / temperature;
    return to_logit(factor * d * d * ((curve - 1) / 2 * d - (3 - curve) / 2));
  });
}

double temperature_for(const SamplerSettings& s, const CandidatePool& pool) {
  if (s.temperature <= 0 || !has_dynamic_temperature(s) || pool.size() == 1) return s.temperature;
  const bool by_ends = s.dynatemp_max > 0;
  const double low = by_ends ? s.dynatemp_min : std::max(s.temperature - s.dynatemp_range, 0.0F);
  const double high = by_ends ? s.dynatemp_max : s.temperature + s.dynatemp_range;
  const double doubt =
      pool.entropy(pool.softmax()) / portable::log(static_cast<double>(pool.size()));
  return low + (high - low) * fraction_power(doubt, s.dynatemp_exponent);
}

}  // namespace

std::vector<SamplerStage> active_stages(const SamplerSettings& settings) {
  constexpr SamplerStage temperature = SamplerStage::temperature;
  std::vector<SamplerStage> stages = settings.order;
  for (uint8_t i = 0; settings.order.empty() && i <= static_cast<uint8_t>(temperature); ++i) {
    stages.push_back(static_cast<SamplerStage>(i));
  }
  const bool has_no_cuts = settings.temperature <= 0 || settings.mirostat != 0;
  std::erase_if(stages, [&](SamplerStage stage) {
    return !is_switched_on(stage, settings) || (has_no_cuts && !uses_history(stage));
  });
  if (has_no_cuts) {
    stages.push_back(temperature);
  } else if (settings.temperature_last && std::erase(stages, temperature) > 0) {
    stages.insert(
        *settings.temperature_last ? stages.end() : std::ranges::find_if_not(stages, uses_history),
        temperature);
  }
  return stages;
}

void run_stage(SamplerStage stage, const SamplerSettings& settings, uint32_t position,
               CandidatePool& pool) {
  switch (stage) {
    case SamplerStage::penalties:
    case SamplerStage::dry: break;
    case SamplerStage::top_n_sigma: return cut_by_deviations(settings.top_n_sigma, pool);
    case SamplerStage::top_k:
      if (settings.top_k < pool.size()) pool.keep_best(settings.top_k);
      break;
    case SamplerStage::tail_free: return cut_tail(settings.tail_free, pool);
    case SamplerStage::typical: return cut_to_typical(settings.typical, pool);
    case SamplerStage::top_p: return pool.keep_mass_near(pool.best().logit, settings.top_p);
    case SamplerStage::min_p:
      return pool.keep_from(pool.best().logit + pool.temperature() * portable::log(settings.min_p));
    case SamplerStage::top_a:
    case SamplerStage::eta:
    case SamplerStage::epsilon: return cut_by_probability(stage, settings, pool);
    case SamplerStage::xtc: return exclude_top_choices(settings, position, pool);
    case SamplerStage::smoothing:
      return smooth(settings.smoothing_factor, settings.smoothing_curve, pool);
    case SamplerStage::temperature: return pool.divide_by(temperature_for(settings, pool));
  }
}

void skew_probabilities(double skew, CandidatePool& pool) {
  pool.sort_by_token();
  const CandidatePool::Softmax softmax = pool.softmax();
  const double exponent = portable::exp(skew);
  double sum = 0;
  double skewed = 0;
  pool.reweigh([&](float logit) {
    sum += softmax.probability(logit);
    const double before = std::exchange(skewed, fraction_power(sum, exponent));
    return to_logit(skewed - before > 1e-300 ? portable::log(skewed - before) : -HUGE_VAL);
  });
}

}  // namespace caravan
