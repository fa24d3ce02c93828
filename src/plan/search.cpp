#include "plan/search.h"

#include <algorithm>

#include "plan/candidates.h"
#include "plan/offload.h"

namespace caravan {
namespace {

// Prompts lose a few percent in Steps of the first size, and a third or so in those of the second.
constexpr uint32_t lesser_step_tokens = 64;
constexpr uint32_t least_step_tokens = 16;

// The largest count in [0, end) that `holds`, given that all smaller ones do; 0 is never tried.
template <class Test>
uint32_t last_that(uint32_t end, const Test& holds) {
  Range counts{0, end};
  while (counts.size() > 1) {
    const uint32_t middle = counts.begin + counts.size() / 2;
    (holds(middle) ? counts.begin : counts.end) = middle;
  }
  return counts.begin;
}

}  // namespace

bool Search::fits(const Capacity& capacity) const { return has_plan(problem(capacity)); }

Capacity Search::shrunk(uint32_t context, uint32_t step_tokens) const {
  Capacity capacity = wishes_.capacity;
  capacity.context = context;
  if (wishes_.most_shared_contexts > 0) capacity.cache_positions = context;
  if (!wishes_.step_tokens_are_fixed) {
    capacity.step_tokens = std::min(
        capacity.step_tokens, std::max({step_tokens, capacity.step_outputs, capacity.sequences}));
  }
  return capacity;
}

Capacity Search::least_capacity(uint32_t context) const {
  return shrunk(context, least_step_tokens);
}

uint32_t Search::longest_context(uint32_t step_tokens) const {
  const auto fits_pages = [&](uint32_t pages) {
    return fits(shrunk(pages * page_positions, step_tokens));
  };
  if (!fits_pages(1)) return 0;
  return page_positions * last_that(wishes_.capacity.table_length(), fits_pages);
}

uint32_t Search::longest_context() const { return longest_context(least_step_tokens); }

std::optional<Capacity> Search::fitting_capacity() const {
  const uint32_t wished = wishes_.capacity.context;
  for (const uint32_t step_tokens : {UINT32_MAX, lesser_step_tokens, least_step_tokens}) {
    if (fits(shrunk(wished, step_tokens))) return shrunk(wished, step_tokens);
    if (wishes_.context_is_fixed || step_tokens == UINT32_MAX) continue;
    const uint32_t context = longest_context(step_tokens);
    if (context >= least_unasked_context) return shrunk(context, step_tokens);
  }
  return std::nullopt;
}

bool Search::finds_plan() const {
  const uint32_t wished = wishes_.capacity.context;
  return fits(
      least_capacity(wishes_.context_is_fixed ? wished : std::min(wished, least_unasked_context)));
}

// On the Cut that was chosen for speed, so that a larger cache never costs any.
void Search::grow_shared_cache(Plan& plan) const {
  const uint32_t first_pages = plan.capacity.table_length();
  const auto grown = [&](uint32_t more_pages) -> std::optional<Plan> {
    Capacity capacity = plan.capacity;
    capacity.cache_positions = (first_pages + more_pages) * page_positions;
    const Problem larger = problem(capacity);
    if (!larger.estimate(plan.cut).may_fit) return std::nullopt;
    Plan result = larger.lay_out_plan(plan.cut);
    result.prediction = plan.prediction;
    return larger.fits(result) ? std::optional(std::move(result)) : std::nullopt;
  };
  const uint32_t most = (wishes_.most_shared_contexts - 1) * first_pages;
  std::optional<Plan> result = grown(most);
  if (!result) result = grown(last_that(most, grown));
  if (result) plan = std::move(*result);
}

std::optional<Plan> Search::best_plan() const {
  std::optional<Plan> plan = fastest_plan(problem(shrunk(wishes_.capacity.context, UINT32_MAX)));
  if (!plan) {
    if (const auto capacity = fitting_capacity()) plan = fastest_plan(problem(*capacity));
  }
  if (plan && wishes_.most_shared_contexts > 1) grow_shared_cache(*plan);
  return plan;
}

Plan Search::attempt(const Capacity& capacity) const {
  const Problem tried = problem(capacity);
  std::vector<double> shares = wishes_.shares;
  for (uint32_t node = shares.size(); node < nodes_.size(); ++node) {
    const auto budget = static_cast<double>(tried.nodes()[node].budget.count);
    shares.push_back(std::max(budget - tried.idle_bytes(node), 1.0));
  }
  const Offloads offloads = list_offloads(tried);
  if (!wishes_.gpu_layers || offloads.parts.empty()) {
    return tried.lay_out_plan(cut_by_shares(tried, shares));
  }
  const Range parts = offloads.parts[0];
  shares[0] = 0;
  std::vector<StageShares> stages;
  if (!parts.empty()) {
    stages.push_back({{parts.begin, std::min(parts.end, program_->layer_count())}, shares});
  }
  return tried.lay_out_plan(cut_with_rest_on_coordinator(tried, std::move(stages), parts));
}

}  // namespace caravan
