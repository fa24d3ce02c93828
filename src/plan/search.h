#pragma once

#include "plan/problem.h"

namespace caravan {

/// Plans one model onto one cluster. The arguments must outlive it.
class Search {
 public:
  Search(const std::shared_ptr<const Program>& program, std::span<const NodeResources> nodes,
         const PlanWishes& wishes)
      : program_(program), nodes_(nodes), wishes_(wishes), workload_(*program) {}

  /// The best plan, at the largest Capacity that fits within the wishes.
  std::optional<Plan> best_plan() const;
  /// Whether there is one, which is quicker to say.
  bool finds_plan() const;

  /// In whole pages, up to the wished one; 0 if none fits.
  uint32_t longest_context() const;
  /// The wished Capacity with another context, and Steps as small as the wishes allow.
  Capacity least_capacity(uint32_t context) const;
  /// A plan on all nodes that need not fit: by the wished shares, or else by memory.
  Plan attempt(const Capacity& capacity) const;

  Problem problem(const Capacity& capacity) const {
    return {workload_, program_, nodes_, wishes_, capacity};
  }

 private:
  bool fits(const Capacity& capacity) const;
  Capacity shrunk(uint32_t context, uint32_t step_tokens) const;
  uint32_t longest_context(uint32_t step_tokens) const;
  std::optional<Capacity> fitting_capacity() const;
  void grow_shared_cache(Plan& plan) const;

  const std::shared_ptr<const Program>& program_;
  std::span<const NodeResources> nodes_;
  const PlanWishes& wishes_;
  Workload workload_;
};

/// A context shorter than this is no use to someone who did not ask for it.
inline constexpr uint32_t least_unasked_context = 256;

}  // namespace caravan
