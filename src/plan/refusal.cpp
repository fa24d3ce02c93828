#include "plan/refusal.h"

#include <algorithm>

#include "plan/search.h"
#include "plan/streamed_plan.h"

namespace caravan {
namespace {

// A process's measured size moves by some hundred KiB between runs, and a suggestion must survive
// it.
constexpr Bytes suggestion_margin_per_node = mebibytes(1);
constexpr uint32_t most_suggested_nodes = 64;
constexpr uint32_t most_suggested_mebibytes = 1 << 24;

// The least count up to `most` that `holds`, to within 2%, given that all larger ones do.
template <class Test>
std::optional<uint32_t> first_that(uint32_t most, const Test& holds) {
  Range counts{0, 1};
  while (!holds(counts.end)) {
    if (counts.end >= most) return std::nullopt;
    counts = {counts.end, std::min(4 * counts.end, most)};
  }
  while (counts.size() > std::max(counts.begin / 50, 1U)) {
    const uint32_t middle = counts.begin + counts.size() / 2;
    (holds(middle) ? counts.end : counts.begin) = middle;
  }
  return counts.end;
}

Bytes enlarged(Bytes budget, uint64_t more) {
  return std::min(budget + Bytes{more}, unlimited_memory);
}

class Adviser {
 public:
  Adviser(const std::shared_ptr<const Program>& program, std::span<const NodeResources> nodes,
          const PlanWishes& wishes)
      : program_(program), nodes_(nodes.begin(), nodes.end()), wishes_(wishes) {
    for (NodeResources& node : nodes_) node.overhead += suggestion_margin_per_node;
  }

  /// What to say where no context fits.
  std::string least_need() const {
    const Search search(program_, nodes_, wishes_);
    const Plan least =
        search.attempt(search.least_capacity(std::min(wishes_.capacity.context, page_positions)));
    return fmt::format("Even a context of {} takes {} with a safe margin.", least.capacity.context,
                       to_string(least.planned()));
  }

  std::string context() const {
    const uint32_t longest = Search(program_, nodes_, wishes_).longest_context();
    return longest == 0 ? "" : fmt::format("The longest context that fits is -c {}.", longest);
  }

  std::string cache_type() const {
    using enum CacheType;
    for (const auto& [type, name] : {std::pair(f16, "f16"), {q8, "q8"}, {fp8, "fp8"}}) {
      PlanWishes wishes = wishes_;
      wishes.capacity.cache_type = type;
      if (type > wishes_.capacity.cache_type && fits(wishes)) {
        return fmt::format("It fits with a smaller cache: --kv-cache-dtype {}.", name);
      }
    }
    return "";
  }

  std::string other_form() const {
    for (const Alternative& alternative : wishes_.alternatives) {
      const std::shared_ptr<const Program> program = alternative.program();
      if (program && Search(program, nodes_, wishes_).finds_plan()) return alternative.advice;
    }
    return "";
  }

  std::string free_choice() const {
    PlanWishes wishes = wishes_;
    wishes.shares.clear();
    wishes.split = Split::automatic;
    if ((wishes_.shares.empty() && wishes_.split == wishes.split) || !fits(wishes)) return "";
    return wishes_.shares.empty() ? "It fits with --split auto."
                                  : "It fits without --shares, and with --split auto.";
  }

  std::string fewer_gpu_layers() const {
    PlanWishes wishes = wishes_;
    wishes.gpu_layers.reset();
    if (!wishes_.gpu_layers || !fits(wishes)) return "";
    return "It fits without -ngl, which leaves to the CPU what the GPUs have no room for.";
  }

  std::string more_memory() const {
    const auto more = first_that(most_suggested_mebibytes,
                                 [&](uint32_t count) { return fits_with_more(mebibytes(count)); });
    if (!more) return "";
    return fmt::format("It fits with {} MiB more memory{}.", *more,
                       nodes_.size() > 1 ? " for each node" : "");
  }

  std::string more_nodes() const {
    if (!wishes_.shares.empty() || nodes_.size() >= most_suggested_nodes) return "";
    if (wishes_.budget < unlimited_memory) return "";
    NodeResources another = std::ranges::max(
        nodes_, {}, [](const NodeResources& node) { return node.spare ? Bytes() : node.budget; });
    another.budget.count = another.budget.count >> 20 << 20;
    another.pools.clear();
    another.machine_speed = {};
    const auto count = first_that(most_suggested_nodes - nodes_.size(), [&](uint32_t more) {
      std::vector<NodeResources> nodes = nodes_;
      nodes.insert(nodes.end(), more, another);
      return Search(program_, nodes, wishes_).finds_plan();
    });
    if (!count) return "";
    return fmt::format("It fits with {} more node{} of {} MiB.", *count, *count == 1 ? "" : "s",
                       another.budget.count >> 20);
  }

  std::string streaming() const {
    if (wishes_.may_stream || !streamed_plan(program_, nodes_, wishes_)) return "";
    return "It runs, at the speed of the disk, with --stream-weights.";
  }

 private:
  bool fits(const PlanWishes& wishes) const {
    return Search(program_, nodes_, wishes).finds_plan();
  }

  bool fits_with_more(Bytes more) const {
    std::vector<NodeResources> nodes = nodes_;
    PlanWishes wishes = wishes_;
    wishes.budget = enlarged(wishes.budget, more.count * nodes.size());
    for (NodeResources& node : nodes) {
      node.budget = enlarged(node.budget, more.count);
      for (MemoryPool& pool : node.pools) {
        const auto shares_it = [&](const NodeResources& other) {
          return std::ranges::count(other.pools, pool.key, &MemoryPool::key) > 0;
        };
        pool.size = enlarged(pool.size, more.count * std::ranges::count_if(nodes_, shares_it));
      }
    }
    return Search(program_, nodes, wishes).finds_plan();
  }

  const std::shared_ptr<const Program>& program_;
  std::vector<NodeResources> nodes_;
  const PlanWishes& wishes_;
};

std::string describe_need(const Plan& attempt, Bytes available) {
  Bytes weights;
  Bytes cache;
  for (const NodePlan& node : attempt.nodes) {
    weights += node.weights;
    cache += node.cache;
  }
  const bool enough = attempt.planned() <= available;
  return fmt::format(
      "the model needs {} ({} of weights, {} of cache for a context of {}, {} for processes and "
      "scratch), {} {} is available{}.",
      to_string(attempt.planned()), to_string(weights), to_string(cache), attempt.capacity.context,
      to_string(Bytes{attempt.planned().count - (weights + cache).count}), enough ? "and" : "but",
      to_string(available), enough ? ", but not on the nodes that need it" : "");
}

std::string list_needs(const Plan& attempt) {
  std::string lines;
  for (size_t i = 0; i < attempt.nodes.size() && attempt.nodes.size() > 1; ++i) {
    lines += fmt::format("\n  {} needs {} and has {}", attempt.resources[i].name,
                         to_string(attempt.nodes[i].planned), to_string(attempt.nodes[i].budget));
  }
  for (size_t i = 0; i < attempt.nodes.size(); ++i) {
    if (attempt.nodes[i].obstacle.empty()) continue;
    lines += fmt::format("\n  on {}, {}", attempt.resources[i].name, attempt.nodes[i].obstacle);
  }
  return lines;
}

}  // namespace

Refusal explain_refusal(const std::shared_ptr<const Program>& program,
                        std::span<const NodeResources> nodes, const PlanWishes& wishes) {
  const Search search(program, nodes, wishes);
  const Capacity capacity = search.least_capacity(wishes.capacity.context);
  Refusal::Details details{search.attempt(capacity)};
  std::string message = describe_need(details.attempt, search.problem(capacity).total_budget());
  std::string advice;
  if (wishes.wants_suggestions) {
    const Adviser adviser(program, nodes, wishes);
    const std::string context = adviser.context();
    message += " " + (context.empty() ? adviser.least_need() : context);
    if (!context.empty()) details.suggestions.push_back(context);
    for (const std::string& suggestion :
         {adviser.fewer_gpu_layers(), adviser.free_choice(), adviser.cache_type(),
          adviser.other_form(), adviser.more_memory(), adviser.more_nodes(), adviser.streaming()}) {
      if (suggestion.empty()) continue;
      details.suggestions.push_back(suggestion);
      advice += "\n" + suggestion;
    }
  }
  message += list_needs(details.attempt) + advice;
  return {message, std::move(details)};
}

}  // namespace caravan
