#pragma once

#include "sched/drafter.h"

namespace caravan {

/// Finds the longest, and then the latest, earlier occurrence of a text's end, and guesses what
/// followed it. Each guess is scored against what really comes, whether or not it was verified, so
/// learning that a text does not repeat itself costs no Step anything.
class NgramDrafter final : public Drafter {
 public:
  std::unique_ptr<Draft> begin(const SamplerSettings& sampling) override;
};

}  // namespace caravan
