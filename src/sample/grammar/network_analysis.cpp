#include "sample/grammar/network_analysis.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "sample/grammar/limits.h"

namespace caravan::grammar {
namespace {

using NodeKind = Network::Node::Kind;

// Works back from the end: a fork needs one of its two ways, and a call both.
std::vector<bool> leading_to_end(const Network& network, bool by_reading) {
  constexpr uint32_t no_link = UINT32_MAX;
  const size_t count = network.nodes.size();
  // The links into each node, as a list. Link 2n is node n's `next`, and 2n + 1 its `other`.
  std::vector<uint32_t> first_link(count, no_link);
  std::vector<uint32_t> next_link(2 * count);
  for (uint32_t link = 0; link < 2 * count; ++link) {
    const Network::Node& node = network.nodes[link / 2];
    const Place to = link % 2 == 0 ? node.next : node.other;
    next_link[link] = std::exchange(first_link[to], link);
  }
  std::vector<bool> leads(count);
  leads[Network::end] = true;
  for (std::vector<Place> news{Network::end}; !news.empty();) {
    const Place place = news.back();
    news.pop_back();
    for (uint32_t link = first_link[place]; link != no_link; link = next_link[link]) {
      const Network::Node& node = network.nodes[link / 2];
      if (leads[link / 2] || node.kind == NodeKind::never || (node.reads() && !by_reading))
        continue;
      if (node.kind == NodeKind::call && !(leads[node.next] && leads[node.other])) continue;
      leads[link / 2] = true;
      news.push_back(link / 2);
    }
  }
  return leads;
}

// For each rule, the rules that it can call before it has read anything.
std::map<Place, std::vector<Place>> opening_calls(const Network& network) {
  std::map<Place, std::vector<Place>> calls;
  for (const Network::Node& node : network.nodes) {
    if (node.kind == NodeKind::call) calls[node.other];
  }
  Effort effort;
  std::vector<Place> seen_from(network.nodes.size(), Network::never);
  for (auto& [rule, callees] : calls) {
    for (std::vector<Place> open{rule}; !open.empty();) {
      effort.spend(1);
      const Place place = open.back();
      open.pop_back();
      if (std::exchange(seen_from[place], rule) == rule) continue;
      const Network::Node& node = network.nodes[place];
      if (node.kind == NodeKind::fork) open.insert(open.end(), {node.next, node.other});
      if (node.kind != NodeKind::call) continue;
      callees.push_back(node.other);
      if (network.nodes[node.other].may_be_empty) open.push_back(node.next);
    }
  }
  return calls;
}

// `cycle` calls itself round.
[[noreturn]] void refuse_left_recursion(const std::vector<Place>& cycle,
                                        const std::map<Place, std::string>& names) {
  const auto named = std::ranges::find_if(cycle, [&](Place rule) { return names.contains(rule); });
  fail(
      "the grammar's rule \"{}\" can begin with itself. Write such left recursion as a repetition: "
      "list ::= item (\",\" item)*",
      named == cycle.end() ? "?" : printable(names.at(*named)));
}

}  // namespace

void mark_ends(Network& network) {
  const std::vector<bool> ends = leading_to_end(network, true);
  const std::vector<bool> ends_at_once = leading_to_end(network, false);
  for (Place place = 0; place < network.nodes.size(); ++place) {
    if (!ends[place]) network.nodes[place] = {NodeKind::never};
    network.nodes[place].may_be_empty = ends_at_once[place];
  }
}

void rank_rules(Network& network, const std::map<Place, std::string>& names) {
  enum class Visit : uint8_t { not_yet, under_way, done };
  std::map<Place, std::vector<Place>> calls = opening_calls(network);
  std::vector<Visit> visits(network.nodes.size());
  uint32_t rank = calls.size();
  std::vector<Place> path;
  const auto enter = [&](Place rule) {
    if (visits[rule] == Visit::under_way) {
      refuse_left_recursion({std::ranges::find(path, rule), path.end()}, names);
    }
    if (visits[rule] == Visit::done) return;
    visits[rule] = Visit::under_way;
    path.push_back(rule);
  };
  for (const auto& entry : calls) {
    for (enter(entry.first); !path.empty();) {
      std::vector<Place>& callees = calls.at(path.back());
      if (callees.empty()) {
        visits[path.back()] = Visit::done;
        network.nodes[path.back()].rank = --rank;
        path.pop_back();
      } else {
        enter(callees.back());
        callees.pop_back();
      }
    }
  }
}

void classify_bytes(Network& network) {
  std::array<bool, 257> starts_class{};
  for (const Network::Node& node : network.nodes) {
    if (node.reads()) starts_class[node.low] = starts_class[node.high + 1] = true;
  }
  for (size_t byte = 1; byte < network.byte_class.size(); ++byte) {
    network.byte_class[byte] = network.byte_class[byte - 1] + (starts_class[byte] ? 1 : 0);
  }
}

}  // namespace caravan::grammar
