#include "plan/candidates.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/cost_model.h"
#include "plan/node_sets.h"
#include "plan/offload.h"

namespace caravan {
namespace {

// Laying out 64 nodes takes tens of milliseconds, so few of those that only may fit get the chance.
constexpr size_t most_doubtful_tries = 4;
constexpr int most_repairs = 4;

// Smaller differences are rounding, and the simpler plan, which came first, stays.
constexpr double least_gain = 1e-9;

// For a token. Those who serve many also answer one alone, so both count.
double cost_seconds(const Prediction& prediction, Goal goal) {
  return goal == Goal::prompts
             ? 1 / prediction.prompt_tokens_per_s
             : 1 / std::sqrt(prediction.tokens_per_s * prediction.all_tokens_per_s);
}

struct Candidate {
  Cut cut;
  double seconds;
  Problem::Estimate memory;
};

class Contest {
 public:
  /// With `offloaded`, the other nodes hold those parts and the coordinator the rest.
  Contest(const Problem& problem, bool any_will_do, std::optional<Range> offloaded = {})
      : problem_(problem),
        any_will_do_(any_will_do),
        first_node_(offloaded ? 1 : 0),
        parts_(offloaded.value_or(problem.workload().all_parts())) {}

  std::optional<Plan> run(Split split) {
    if (!problem_.wishes().shares.empty()) {
      return verified(cut_by_shares(problem_, problem_.wishes().shares));
    }
    if (first_node_ > 0 && !coordinator_may_hold_the_rest()) return std::nullopt;
    if (parts_.empty()) return verified(cut_with_rest_on_coordinator(problem_, {}, parts_));
    if (split == Split::tensor && parts_ == problem_.workload().all_parts()) {
      if (std::optional<Plan> plan = by_threads()) return plan;
    }
    std::vector<Group> sets(1, Group(problem_.nodes().size() - first_node_));
    std::iota(sets[0].begin(), sets[0].end(), first_node_);
    if (split == Split::automatic) sets = node_sets(problem_, first_node_);
    for (int round = 0; round < most_repairs; ++round) {
      best_sure_.reset();
      doubtful_.clear();
      for (const Group& set : sets) {
        enter_set(set, split);
        if (any_will_do_ && best_sure_) break;
      }
      std::optional<Plan> plan = winner();
      if (plan || !best_sure_) return plan;
      learn_from(best_sure_->cut);
    }
    return std::nullopt;
  }

 private:
  bool coordinator_may_hold_the_rest() const {
    const Footprint& footprint = problem_.footprint();
    return footprint.whole_bytes(problem_.workload().all_parts()) - footprint.whole_bytes(parts_) <=
           static_cast<double>(problem_.nodes()[0].budget.count);
  }

  // For a Cut that the estimates were sure of, and the Layouts refuted.
  void learn_from(const Cut& cut) {
    const Plan plan = problem_.lay_out_plan(cut);
    for (size_t i = 0; i < plan.nodes.size(); ++i) {
      const NodePlan& node = plan.nodes[i];
      if (node.planned <= node.budget) continue;
      shortfalls_[i] += 2.0 * static_cast<double>(node.planned.count - node.budget.count);
    }
    refuted_.push_back(cut);
  }

  bool was_refuted(const Cut& cut) const {
    return std::ranges::any_of(refuted_, [&](const Cut& known) {
      return known.shares == cut.shares &&
             std::ranges::equal(known.stages, cut.stages, {}, &Stage::layers, &Stage::layers);
    });
  }

  std::optional<Plan> verified(Cut cut) const {
    if (!problem_.estimate(cut).may_fit) return std::nullopt;
    Plan plan = problem_.lay_out_plan(std::move(cut));
    return problem_.fits(plan) ? std::optional(std::move(plan)) : std::nullopt;
  }

  // Equal nodes, as far as anyone knows, get the plainest cut.
  std::optional<Plan> by_threads() const {
    std::vector<double> threads(first_node_);
    for (const NodeResources& node : problem_.given_nodes().subspan(first_node_)) {
      if (node.speed.known()) return std::nullopt;
      threads.push_back(node.threads);
    }
    return verified(cut_program(problem_.program(), threads));
  }

  // Whether these groups could not win even with free links and no bounds on memory.
  bool hopeless(std::span<const Group> groups) const {
    if (!best_sure_ || problem_.wishes().goal == Goal::prompts) return false;
    if (problem_.capacity().sequences > 1) return false;
    double fastest = 0;
    for (const Group& group : groups) {
      double speed = 0;
      for (const uint32_t node : group) speed += problem_.nodes()[node].speed.read_bytes_per_s;
      fastest = std::max(fastest, speed);
    }
    const Workload& workload = problem_.workload();
    const Load load = workload.whole_load(parts_);
    return (load.dense_bytes + load.expert_bytes * workload.experts_met(1)) / fastest >
           best_sure_->seconds;
  }

  void enter_set(const Group& set, Split split) {
    std::vector<double> rooms = problem_.rooms(set);
    for (const uint32_t node : set) rooms[node] = std::max(rooms[node] - shortfalls_[node], 0.0);
    if (std::accumulate(rooms.begin(), rooms.end(), 0.0) <
        problem_.footprint().whole_bytes(parts_)) {
      return;
    }
    const auto speed = [&](uint32_t node) { return problem_.nodes()[node].speed.fields(); };
    const bool unequal =
        std::ranges::any_of(set, [&](uint32_t node) { return speed(node) != speed(set[0]); });
    for (const std::vector<Group>& groups : arrangements(problem_, set, rooms, split)) {
      if (hopeless(groups)) continue;
      enter(share_out(problem_, groups, rooms, LayerOrder::balanced, parts_));
      if (split == Split::automatic && groups.size() > 1 && unequal) {
        enter(share_out(problem_, groups, rooms, LayerOrder::fastest_first, parts_));
      }
    }
  }

  void enter(std::optional<Cut> cut) {
    if (!cut || was_refuted(*cut)) return;
    const Problem::Estimate memory = problem_.estimate(*cut);
    if (!memory.may_fit) return;
    const double seconds =
        cost_seconds(predict(problem_.workload(), problem_.nodes(), *cut, problem_.capacity()),
                     problem_.wishes().goal);
    if (best_sure_ && seconds > best_sure_->seconds * (1 - least_gain)) return;
    Candidate candidate{std::move(*cut), seconds, memory};
    if (!memory.surely_fits) return doubtful_.push_back(std::move(candidate));
    best_sure_ = std::move(candidate);
  }

  std::optional<Plan> winner() {
    std::erase_if(doubtful_, [&](const Candidate& candidate) {
      return best_sure_ && candidate.seconds >= best_sure_->seconds;
    });
    std::ranges::stable_sort(doubtful_, {}, &Candidate::seconds);
    std::vector<const Candidate*> order;
    for (size_t i = 0; i < std::min(doubtful_.size(), most_doubtful_tries); ++i) {
      order.push_back(&doubtful_[i]);
    }
    if (best_sure_) order.push_back(&*best_sure_);
    if (!doubtful_.empty() && !best_sure_) {
      order.push_back(&*std::ranges::min_element(
          doubtful_, {}, [](const Candidate& candidate) { return candidate.memory.bytes; }));
    }
    for (const Candidate* candidate : order) {
      if (std::optional<Plan> plan = verified(candidate->cut)) return plan;
    }
    return std::nullopt;
  }

  const Problem& problem_;
  bool any_will_do_;
  uint32_t first_node_;
  Range parts_;
  std::optional<Candidate> best_sure_;
  std::vector<Candidate> doubtful_;
  std::vector<double> shortfalls_ = std::vector<double>(problem_.nodes().size());
  std::vector<Cut> refuted_;
};

std::optional<Plan> best_of(const Problem& problem, Split split) {
  const auto run = [&](std::optional<Range> offloaded) {
    std::optional<Plan> plan = Contest(problem, false, offloaded).run(split);
    if (plan) plan->prediction = predict(problem, *plan);
    return plan;
  };
  const Offloads offloads = list_offloads(problem);
  std::optional<Plan> best;
  for (size_t i = 0; !best && i < offloads.parts.size(); ++i) best = run(offloads.parts[i]);
  std::optional<Plan> other = offloads.or_any_plan ? run(std::nullopt) : std::nullopt;
  const Goal goal = problem.wishes().goal;
  const bool other_wins = other && (!best || cost_seconds(other->prediction, goal) <
                                                 cost_seconds(best->prediction, goal));
  return other_wins ? std::move(other) : std::move(best);
}

bool any_of_split(const Problem& problem, Split split) {
  const Offloads offloads = list_offloads(problem);
  const auto fits = [&](std::optional<Range> offloaded) {
    return Contest(problem, true, offloaded).run(split).has_value();
  };
  return (offloads.or_any_plan && fits(std::nullopt)) || std::ranges::any_of(offloads.parts, fits);
}

bool has_preference(const PlanWishes& wishes) {
  return wishes.split == Split::automatic && wishes.preferred != Split::automatic &&
         wishes.shares.empty();
}

}  // namespace

Cut cut_by_shares(const Problem& problem, std::span<const double> shares) {
  return problem.wishes().split == Split::pipeline ? cut_by_layers(problem.program(), shares)
                                                   : cut_program(problem.program(), shares);
}

Prediction predict(const Problem& problem, const Plan& plan) {
  Prediction prediction = predict(problem.workload(), problem.nodes(), plan.cut, plan.capacity);
  prediction.measured = std::ranges::all_of(
      plan.resources, [](const NodeResources& node) { return node.speed.known(); });
  return prediction;
}

std::optional<Plan> fastest_plan(const Problem& problem) {
  const PlanWishes& wishes = problem.wishes();
  if (!has_preference(wishes)) return best_of(problem, wishes.split);
  std::optional<Plan> preferred = best_of(problem, wishes.preferred);
  const auto seconds = [&](const Plan& plan) { return cost_seconds(plan.prediction, wishes.goal); };
  if (preferred && seconds(*preferred) <= wishes.tolerance_s) return preferred;
  std::optional<Plan> best = best_of(problem, Split::automatic);
  const bool near =
      preferred && (!best || seconds(*preferred) <= seconds(*best) + wishes.tolerance_s);
  return near ? std::move(preferred) : std::move(best);
}

bool has_plan(const Problem& problem) {
  const PlanWishes& wishes = problem.wishes();
  return any_of_split(problem, wishes.split) ||
         (has_preference(wishes) && any_of_split(problem, wishes.preferred));
}

}  // namespace caravan
