#include "plan/node_sets.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/function_ref.h"

namespace caravan {
namespace {

constexpr size_t most_node_sets = 160;

double link_seconds(const NodeResources& node) {
  return node.link.latency_s + 4096 / node.link.bytes_per_s;
}

bool interchangeable(const Problem& problem, uint32_t first, uint32_t second) {
  const NodeResources& a = problem.nodes()[first];
  const NodeResources& b = problem.nodes()[second];
  const auto same_place = [&](const Problem::Pool& pool) {
    return std::ranges::binary_search(pool.members, first) ==
           std::ranges::binary_search(pool.members, second);
  };
  return first != 0 && a.budget == b.budget && a.overhead == b.overhead && a.threads == b.threads &&
         a.gpu.has_value() == b.gpu.has_value() && a.speed.fields() == b.speed.fields() &&
         a.link.fields() == b.link.fields() &&
         (a.machine == b.machine || (!a.machine_speed.known() && !b.machine_speed.known())) &&
         std::ranges::all_of(problem.pools(), same_place);
}

// Empty if there are too many.
std::vector<Group> all_different_sets(const Problem& problem, uint32_t first) {
  std::vector<Group> kinds;
  for (uint32_t node = first; node < problem.nodes().size(); ++node) {
    const auto kind = std::ranges::find_if(
        kinds, [&](const Group& known) { return interchangeable(problem, known[0], node); });
    (kind == kinds.end() ? kinds.emplace_back() : *kind).push_back(node);
  }
  std::vector<Group> sets(1);
  for (const Group& kind : kinds) {
    const size_t without = sets.size();
    if (without * (kind.size() + 1) > most_node_sets) return {};
    for (size_t count = 1; count <= kind.size(); ++count) {
      for (size_t i = 0; i < without; ++i) {
        Group set = sets[i];
        set.insert(set.end(), kind.begin(), kind.begin() + count);
        std::ranges::sort(set);
        sets.push_back(std::move(set));
      }
    }
  }
  sets.erase(sets.begin());
  return sets;
}

// Judging a set takes the square of its size, and among so many one node more changes little.
bool is_worth_trying(size_t nodes) { return nodes <= 65 || nodes % 32 == 0; }

std::vector<Group> leading_sets(const Problem& problem, uint32_t first) {
  std::set<Group> sets;
  const auto add_by = [&](FunctionRef<double(const NodeResources&)> cost) {
    Group order(problem.nodes().size() - first);
    std::iota(order.begin(), order.end(), first);
    std::ranges::stable_sort(order, {}, [&](uint32_t node) { return cost(problem.nodes()[node]); });
    Group set;
    for (const uint32_t node : order) {
      set.insert(std::ranges::upper_bound(set, node), node);
      if (is_worth_trying(set.size()) || set.size() == order.size()) sets.insert(set);
    }
  };
  add_by([](const NodeResources& node) { return -node.speed.read_bytes_per_s; });
  add_by([](const NodeResources& node) { return link_seconds(node); });
  add_by([](const NodeResources& node) { return -static_cast<double>(node.budget.count); });
  return {sets.begin(), sets.end()};
}

std::vector<Group> in_equal_groups(const Group& set, size_t count) {
  std::vector<Group> groups;
  for (size_t i = 0; i < count; ++i) {
    groups.emplace_back(set.begin() + set.size() * i / count,
                        set.begin() + set.size() * (i + 1) / count);
  }
  return groups;
}

// The well linked as one group, after a stage for each of the others.
std::vector<Group> by_links(const Problem& problem, const Group& set) {
  const auto seconds = [&](uint32_t node) { return link_seconds(problem.nodes()[node]); };
  const double best = seconds(std::ranges::min(set, {}, seconds));
  std::vector<Group> groups;
  Group near;
  for (const uint32_t node : set) {
    (seconds(node) < 3 * best ? near : groups.emplace_back()).push_back(node);
  }
  groups.push_back(std::move(near));
  return groups;
}

}  // namespace

std::vector<Group> node_sets(const Problem& problem, uint32_t first) {
  std::vector<Group> sets = all_different_sets(problem, first);
  if (sets.empty()) sets = leading_sets(problem, first);
  std::ranges::stable_sort(sets, {}, &Group::size);
  return sets;
}

std::vector<std::vector<Group>> arrangements(const Problem& problem, const Group& set,
                                             std::span<const double> rooms, Split split) {
  std::vector<std::vector<Group>> ways;
  if (split != Split::pipeline || set.size() == 1) ways.push_back({set});
  if (split == Split::tensor || set.size() == 1) return ways;
  if (split != Split::pipeline) {
    for (const size_t count : {2, 3, 4, 6, 8, 12, 16, 24, 32}) {
      if (count < set.size()) ways.push_back(in_equal_groups(set, count));
    }
    std::vector<Group> groups = by_links(problem, set);
    if (groups.size() > 1 && groups.size() < set.size()) ways.push_back(std::move(groups));
  }
  ways.push_back(in_equal_groups(set, set.size()));

  // The output matrix may be several layers' worth, and too much for the last node.
  std::vector<Group> turned = ways.back();
  const auto room = [&](const Group& group) { return rooms[group[0]]; };
  const auto roomiest = std::ranges::max_element(turned, {}, room);
  if (room(*roomiest) > 1.1 * room(turned.back())) {
    std::rotate(roomiest, roomiest + 1, turned.end());
    ways.push_back(std::move(turned));
  }
  return ways;
}

}  // namespace caravan
