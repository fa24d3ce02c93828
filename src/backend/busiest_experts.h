#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace caravan {

/// Decides which experts of one matrix have a copy in memory: those that the most Steps have used
/// of late. Only the constructor allocates.
class BusiestExperts {
 public:
  BusiestExperts(uint32_t experts, uint32_t places) : uses_(experts), places_(places, nobody) {}

  std::optional<uint32_t> place_of(uint32_t expert) const {
    const auto found = std::ranges::find(places_, expert);
    if (found == places_.end()) return std::nullopt;
    return found - places_.begin();
  }

  void count_step(std::span<const uint16_t> used) {
    if (++steps_ % steps_per_halving == 0) {
      for (uint32_t& uses : uses_) uses /= 2;
    }
    for (const uint32_t expert : used) ++uses_[expert];
  }

  /// Frees a place for the expert, if it is busier than one that is not among those `used` now,
  /// which ascend.
  std::optional<uint32_t> make_room(uint32_t expert, std::span<const uint16_t> used) {
    std::optional<uint32_t> best;
    uint32_t fewest = uses_[expert];
    for (uint32_t place = 0; place < places_.size(); ++place) {
      const uint32_t holder = places_[place];
      if (holder == nobody) return place;
      if (uses_[holder] >= fewest || std::ranges::binary_search(used, holder)) continue;
      fewest = uses_[holder];
      best = place;
    }
    if (best) places_[*best] = nobody;
    return best;
  }

  void settle(uint32_t expert, uint32_t place) { places_[place] = expert; }

 private:
  static constexpr uint32_t nobody = UINT32_MAX;
  /// About one answer, after which the subject may change.
  static constexpr uint32_t steps_per_halving = 256;

  std::vector<uint32_t> uses_;
  std::vector<uint32_t> places_;
  uint32_t steps_ = 0;
};

}  // namespace caravan
