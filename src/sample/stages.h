#pragma once

#include <vector>

#include "sample/pool.h"
#include "sample/settings.h"

namespace caravan {

/// The stages that these settings switch on, in their order.
std::vector<SamplerStage> active_stages(const SamplerSettings& settings);

/// Whether it works from the tokens so far, rather than from the probabilities.
inline bool uses_history(SamplerStage stage) {
  return stage == SamplerStage::penalties || stage == SamplerStage::dry;
}

inline bool has_dynamic_temperature(const SamplerSettings& settings) {
  return settings.dynatemp_range > 0 || settings.dynatemp_max > 0;
}

/// Runs a stage that uses no history.
void run_stage(SamplerStage stage, const SamplerSettings& settings, uint32_t position,
               CandidatePool& pool);

/// Raises the cumulative probabilities, in the order of the ids, to the power of e^skew.
void skew_probabilities(double skew, CandidatePool& pool);

}  // namespace caravan
