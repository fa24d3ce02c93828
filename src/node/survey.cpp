#include "node/survey.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/utf8.h"
#include "node/gpu.h"
#include "node/link_probe.h"
#include "node/own_resources.h"
#include "node/speed_probe.h"

namespace caravan {
namespace {

// The probe reads in bursts of a few MiB. Of what two cores read together in those, runs on a
// shared Zen 5 host sustained from 0.6 to 0.9.
constexpr double sustained_reading = 0.9;

struct SurveyOrder {
  enum class Kind : uint8_t { finish, time_yourself, probe_link, echo };
  Kind kind;
  Rank peer = Rank::coordinator;
  CARAVAN_FIELDS(kind, peer)
};

void require_sense(bool holds, const std::string& node) {
  if (!holds) fail("{} reports resources that cannot be. Run one version on all nodes.", node);
}

// Standing workers have been asked already, but a launcher starts whatever each host has.
void require_same_version(const NodeResources& node, const NodeResources& coordinator) {
  if (node.version.empty() || coordinator.version.empty() || node.version == coordinator.version) {
    return;
  }
  throw Error(
      ErrorKind::node_lost,
      fmt::format("{} runs Caravan {}, and this is {}. Install one version on all machines.",
                  node.name, printable(node.version, 32), coordinator.version),
      node.name);
}

bool are_figures(std::initializer_list<double> values) {
  return std::ranges::all_of(values, [](double value) { return value >= 0 && value < 1e18; });
}

bool makes_sense(const NodeSpeed& speed) {
  return are_figures({speed.read_bytes_per_s, speed.int8_products_per_s, speed.float_products_per_s,
                      speed.time_share, 1 - speed.time_share}) &&
         (!speed.known() ||
          speed.int8_products_per_s * speed.float_products_per_s * speed.time_share > 0);
}

bool makes_sense(const Link& link) {
  return are_figures({link.latency_s, link.bytes_per_s, link.message_s, link.burst_bytes});
}

bool makes_sense(const NodeResources& node) {
  return node.threads > 0 && node.threads <= UINT16_MAX && node.overhead < mebibytes(1 << 20) &&
         (!node.gpu || node.gpu->limits.largest_buffer >= mebibytes(1)) &&
         node.budget <= unlimited_memory && makes_sense(node.speed) &&
         makes_sense(node.machine_speed) && makes_sense(node.link);
}

NodeSpeed own_speed(const NodeOptions& options) {
  if (options.gpu) return measure_gpu_speed(options);
  return measure_speed(*choose_instruction_set(options.isa).kernels, options.threads);
}

// Keeps each node's best link, but one that leaves its host if it has any. A slow link thus counts
// against the node that has no better.
class BestLinks {
 public:
  explicit BestLinks(std::span<NodeResources> nodes) : nodes_(nodes), leaves_host_(nodes.size()) {}

  void add(uint32_t a, uint32_t b, const Link& link) {
    require_sense(makes_sense(link) && link.known(), nodes_[a].name);
    const bool leaves = nodes_[a].host != nodes_[b].host || nodes_[a].machine != nodes_[b].machine;
    for (const uint32_t end : {a, b}) {
      Link& best = nodes_[end].link;
      const bool better = leaves == leaves_host_[end] ? cost(link) < cost(best) : leaves;
      if (best.known() && !better) continue;
      best = link;
      leaves_host_[end] = leaves;
    }
  }

 private:
  static double cost(const Link& link) {
    return link.known() ? link.latency_s + 8192 / link.bytes_per_s : HUGE_VAL;
  }

  std::span<NodeResources> nodes_;
  std::vector<bool> leaves_host_;
};

}  // namespace

Survey::Survey(Transport& transport, const NodeOptions& own, Bytes kept)
    : transport_(transport), own_(own), messenger_(transport) {
  std::vector<OwnResources> answers{own_resources(own, transport, kept)};
  while (answers.size() < transport.node_count()) {
    answers.push_back(messenger_.receive_as<OwnResources>(rank_at(answers.size())));
  }
  for (size_t i = 0; i < answers.size(); ++i) {
    answers[i].resources.name = transport.name(rank_at(i));
    require_same_version(answers[i].resources, answers[0].resources);
    require_sense(makes_sense(answers[i].resources), answers[i].resources.name);
    given_ |= answers[i].given;
  }
  nodes_ = with_pools_joined(std::move(answers));
}

void Survey::measure() {
  if (given_) return;
  measure_speeds();
  measure_links();
}

std::vector<NodeSpeed> Survey::time_together(std::span<const Rank> ranks) {
  for (const Rank rank : ranks) {
    if (rank != Rank::coordinator)
      messenger_.send(rank, SurveyOrder{SurveyOrder::Kind::time_yourself});
  }
  std::vector<NodeSpeed> speeds(nodes_.size());
  if (std::ranges::count(ranks, Rank::coordinator) > 0) speeds[0] = own_speed(own_);
  for (const Rank rank : ranks) {
    NodeSpeed& speed = speeds[index_of(rank)];
    if (rank != Rank::coordinator) speed = messenger_.receive_as<NodeSpeed>(rank);
    require_sense(makes_sense(speed), transport_.name(rank));
  }
  return speeds;
}

void Survey::measure_speeds() {
  // In each turn, one node of every machine, a GPU counting as one. Forked nodes are like the
  // coordinator if they have its device.
  const auto machine_of = [this](size_t i) { return nodes_[i].machine + nodes_[i].device; };
  const auto is_like_own = [this](size_t i) {
    return nodes_[i].is_local() && nodes_[i].device == nodes_[0].device;
  };
  std::map<std::string, std::vector<Rank>> machines;
  std::vector<std::vector<Rank>> turns;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    std::vector<Rank>& mates = machines[machine_of(i)];
    mates.push_back(rank_at(i));
    if (i > 0 && is_like_own(i)) continue;
    turns.resize(std::max(turns.size(), mates.size()));
    turns[mates.size() - 1].push_back(rank_at(i));
  }
  for (const std::vector<Rank>& turn : turns) {
    const std::vector<NodeSpeed> speeds = time_together(turn);
    for (const Rank rank : turn) nodes_[index_of(rank)].speed = speeds[index_of(rank)];
  }

  std::vector<Rank> crowded;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (is_like_own(i)) nodes_[i].speed = nodes_[0].speed;
    if (machines[machine_of(i)].size() > 1) crowded.push_back(rank_at(i));
  }
  const std::vector<NodeSpeed> speeds = time_together(crowded);
  for (const Rank rank : crowded) {
    NodeResources& node = nodes_[index_of(rank)];
    node.machine_speed = {};
    for (const Rank mate : machines[machine_of(index_of(rank))]) {
      node.machine_speed.read_bytes_per_s += speeds[index_of(mate)].read_bytes_per_s;
      node.machine_speed.int8_products_per_s += speeds[index_of(mate)].int8_products_per_s;
      node.machine_speed.float_products_per_s += speeds[index_of(mate)].float_products_per_s;
    }
    node.machine_speed.read_bytes_per_s *= sustained_reading;
  }
}

void Survey::measure_links() {
  BestLinks best(nodes_);
  for (uint32_t i = 1; i < nodes_.size(); ++i) {
    if (i > 1 && nodes_[i].is_local()) {
      nodes_[i].link = nodes_[1].link;
      continue;
    }
    messenger_.send(rank_at(i), SurveyOrder{SurveyOrder::Kind::echo});
    best.add(i, 0, measure_link(transport_, rank_at(i)));
  }
  // The coordinator may be the one on Wi-Fi, so each worker also tries its neighbours, in two
  // rounds of pairs.
  for (const uint32_t first : {1, 2}) {
    std::vector<uint32_t> leaders;
    for (uint32_t i = first; i + 1 < nodes_.size(); i += 2) {
      if (nodes_[i + 1].is_local()) continue;
      messenger_.send(rank_at(i + 1), SurveyOrder{SurveyOrder::Kind::echo, rank_at(i)});
      messenger_.send(rank_at(i), SurveyOrder{SurveyOrder::Kind::probe_link, rank_at(i + 1)});
      leaders.push_back(i);
    }
    for (const uint32_t i : leaders) best.add(i, i + 1, messenger_.receive_as<Link>(rank_at(i)));
  }
}

bool Survey::recall(std::span<const NodeResources> earlier) {
  if (given_) return true;
  std::vector<NodeResources> nodes = nodes_;
  for (NodeResources& node : nodes) {
    const auto known = std::ranges::find(earlier, node.name, &NodeResources::name);
    if (known == earlier.end()) return false;
    node.speed = known->speed;
    node.machine_speed = known->machine_speed;
    node.link = known->link;
  }
  nodes_ = std::move(nodes);
  return true;
}

std::vector<NodeResources> Survey::finish() {
  for (size_t i = 1; i < nodes_.size(); ++i) {
    messenger_.send(rank_at(i), SurveyOrder{SurveyOrder::Kind::finish});
  }
  return std::move(nodes_);
}

std::vector<NodeResources> survey_nodes(Transport& transport, const NodeOptions& own, Bytes kept) {
  Survey survey(transport, own, kept);
  survey.measure();
  return survey.finish();
}

void answer_survey(Transport& transport, const NodeOptions& options, Bytes kept) {
  Messenger messenger(transport);
  messenger.send(Rank::coordinator, own_resources(options, transport, kept));
  while (true) {
    const auto order = messenger.receive_as<SurveyOrder>(Rank::coordinator);
    if (order.kind > SurveyOrder::Kind::echo || index_of(order.peer) >= transport.node_count() ||
        order.peer == transport.rank()) {
      fail("the coordinator's survey is malformed. Run one version on all nodes.");
    }
    switch (order.kind) {
      case SurveyOrder::Kind::finish: return;
      case SurveyOrder::Kind::time_yourself:
        messenger.send(Rank::coordinator, own_speed(options));
        break;
      case SurveyOrder::Kind::probe_link:
        messenger.send(Rank::coordinator, measure_link(transport, order.peer));
        break;
      case SurveyOrder::Kind::echo: echo_link_probe(transport, order.peer); break;
    }
  }
}

}  // namespace caravan
