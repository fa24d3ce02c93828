#include "plan/cost_model.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace caravan {
namespace {

// What is predicted: decoding early in a conversation, and a prompt as `bench` gives it.
constexpr double decoding_depth = 64;
constexpr double prompt_tokens = 512;

// Norms, rotations, quantizing and handing out tasks, beside the products that the survey times.
// Its few pages also miss no address translation. This is fitted to a 1B model on one core.
constexpr double other_work_factor = 1.2;
constexpr double seconds_per_layer = 4e-6;

// Hidden activations of this size travel in two writes, the first while the rest is computed.
constexpr double least_striped_bytes = 8192;
constexpr double first_stripe = 2.0 / 3;
// Sending or receiving each costs about as much as a small message.
constexpr double packet_bytes = 1448;
// Weights that are fetched while waiting. They must still be multiplied, so only half is gained.
constexpr double prefetched_bytes = 1 << 20;
constexpr double prefetch_gain = 0.5;

// Each exchange ends a submission to a GPU, and crosses its bus twice. Both are assumptions.
constexpr double gpu_submission_s = 60e-6;
constexpr double gpu_bus_bytes_per_s = 5e9;

struct StepShape {
  double tokens;
  double depth;
  bool is_prompt;  ///< Then it has next to no outputs, and so skips most of the last layer too.
};

struct StageTime {
  double reading = 0;
  double multiplying = 0;
  double latency = 0;
  double transfer = 0;
  uint32_t slowest = 0;
  double handling = 0;  ///< Processor time for the packets, which no computing can hide.

  double computing() const { return reading + multiplying; }
  double total() const { return computing() + latency + transfer; }
  void add(const StageTime& other, double times = 1) {
    reading += times * other.reading;
    multiplying += times * other.multiplying;
    latency += times * other.latency;
    transfer += times * other.transfer;
    handling += times * other.handling;
  }
};

Link worse_of(const Link& a, const Link& b) {
  return {std::max(a.latency_s, b.latency_s), std::min(a.bytes_per_s, b.bytes_per_s),
          std::max(a.message_s, b.message_s), std::min(a.burst_bytes, b.burst_bytes)};
}

double transfer_seconds(const Link& link, double bytes) {
  return std::max(bytes - link.burst_bytes, 0.0) / link.bytes_per_s;
}

class CostModel {
 public:
  CostModel(const Workload& workload, std::span<const NodeResources> nodes, const Cut& cut,
            const Capacity& capacity)
      : workload_(workload),
        program_(workload.program()),
        nodes_(nodes),
        cut_(cut),
        capacity_(capacity),
        speeds_(nodes.size()) {}

  Prediction predict() {
    for (const Stage& stage : cut_.stages) share_machines(stage.nodes);
    const std::vector<StageTime> stages = pass({1, decoding_depth, false});
    Prediction prediction = name_limit(stages);
    prediction.tokens_per_s = 1 / sum_of(stages).total();
    share_machines(cut_.working);
    prediction.all_tokens_per_s = capacity_.sequences > 1 ? batch_rate() : prediction.tokens_per_s;
    prediction.prompt_tokens_per_s = prompt_rate();
    return prediction;
  }

 private:
  // Nodes that work at the same time on one machine get no more done than all of it does.
  void share_machines(std::span<const Rank> active) {
    std::map<std::pair<std::string_view, std::string_view>, NodeSpeed> asked;
    for (const Rank rank : active) {
      const NodeResources& node = nodes_[index_of(rank)];
      speeds_[index_of(rank)] = node.speed;
      if (!node.machine_speed.known()) continue;
      for (const auto rate : rates) asked[{node.machine, node.device}].*rate += node.speed.*rate;
    }
    for (const Rank rank : active) {
      const NodeResources& node = nodes_[index_of(rank)];
      if (!node.machine_speed.known()) continue;
      for (const auto rate : rates) {
        const double available = std::max(node.machine_speed.*rate, node.speed.*rate);
        speeds_[index_of(rank)].*rate *=
            std::min(1.0, available / asked[{node.machine, node.device}].*rate);
      }
    }
  }

  // The survey's reading includes the products of one token.
  StageTime work(uint32_t node, const Load& load, double blocks, const StepShape& step) const {
    const NodeSpeed& speed = speeds_[node];
    const double bytes = load.dense_bytes + load.expert_bytes * workload_.experts_met(step.tokens);
    const double products = load.int8_products / speed.int8_products_per_s +
                            load.float_products / speed.float_products_per_s;
    const double attention = load.attention_products * step.depth / speed.float_products_per_s;
    return {blocks * other_work_factor * std::max(bytes / speed.read_bytes_per_s, products),
            blocks * (products * (step.tokens - 1) + attention * step.tokens)};
  }

  // All wait for the slowest, axis by axis, since an exchange follows each.
  StageTime axis_work(const Stage& stage, AxisId axis, Range parts, const StepShape& step) const {
    const Load load = workload_.block_load(axis, parts);
    const std::optional<AxisId> keys = workload_.follower(axis);
    const Load key_load = keys ? workload_.block_load(*keys, parts) : Load();
    StageTime longest;
    for (const Rank rank : stage.nodes) {
      const uint32_t node = index_of(rank);
      StageTime time = work(node, load, cut_.of(axis)[node].size(), step);
      if (keys) time.add(work(node, key_load, cut_.of(*keys)[node].size(), step));
      StageTime on_its_cores{.slowest = node};
      on_its_cores.add(time, speeds_[node].time_share);
      if (on_its_cores.total() > longest.total()) longest = on_its_cores;
    }
    return longest;
  }

  // One of the gathers along an axis. `before` is the computing that leads up to it.
  StageTime gather(const Stage& stage, AxisId axis, double block_bytes, double before) const {
    const auto peers = static_cast<double>(stage.nodes.size() - 1);
    const double all_bytes = block_bytes * program_[axis].blocks();
    const bool striped = all_bytes >= least_striped_bytes && program_[axis].head_size == 0 &&
                         axis != program_[program_.embedding.output].axis;
    StageTime time;
    double prefetch_s = HUGE_VAL;
    for (const Rank rank : stage.nodes) {
      const Link& link = nodes_[index_of(rank)].link;
      const double own = block_bytes * cut_.of(axis)[index_of(rank)].size();
      const double bytes = link.shared ? all_bytes * peers : std::max(own * peers, all_bytes - own);
      double transfer = transfer_seconds(link, bytes);
      // The latency includes one message's sending and receiving.
      double messages = 2 * (peers - 1);
      if (striped) {
        transfer = std::max(transfer - (1 - first_stripe) * before,
                            transfer_seconds(link, (1 - first_stripe) * bytes));
        messages += 2 * peers;
      }
      time.transfer = std::max(time.transfer, transfer);
      time.handling = std::max(time.handling, 2 * link.message_s * bytes / packet_bytes);
      time.latency = std::max(time.latency, link.latency_s + messages * link.message_s);
      prefetch_s =
          std::min(prefetch_s, prefetched_bytes / speeds_[index_of(rank)].read_bytes_per_s);
    }
    const double idle = time.transfer + nodes_[index_of(stage.nodes[0])].link.latency_s / 2;
    time.reading = -prefetch_gain * std::min({idle, time.total(), prefetch_s, before});
    return time;
  }

  StageTime group_time(const Stage& stage, Range parts, const StepShape& step) const {
    StageTime time = work(index_of(stage.nodes[0]), workload_.common_load(parts), 1, step);
    double longest = 0;
    for (const AxisId axis : workload_.divided_axes()) {
      const StageTime computing = axis_work(stage, axis, parts, step);
      time.add(computing);
      if (computing.total() > longest) time.slowest = computing.slowest;
      longest = std::max(longest, computing.total());
      const Load load = workload_.block_load(axis, parts);
      if (load.gathers < 0.5) continue;
      time.add(gather(stage, axis, step.tokens * load.wire_bytes / load.gathers,
                      computing.total() / load.gathers),
               load.gathers);
    }
    if (step.tokens >= 2 * micro_batch_) {
      // Two halves take turns, one on the wire while the other is computed.
      time.transfer = std::max(time.transfer - time.computing(),
                               std::clamp(time.handling, 0.1 * time.transfer, time.transfer));
    }
    // While one node is without its cores, the whole group stands still.
    double time_share = 1;
    for (const Rank rank : stage.nodes) {
      time_share = std::min(time_share, speeds_[index_of(rank)].time_share);
    }
    StageTime stalled{.slowest = time.slowest};
    stalled.add(time, 1 / time_share);
    return stalled;
  }

  // Into a stage, from the one before it or from the coordinator.
  StageTime hop(std::span<const Rank> from, std::span<const Rank> to, double bytes) const {
    if (std::ranges::equal(from, to)) return {};
    Link link = nodes_[index_of(from[0])].link;
    for (const Rank rank : from) link = worse_of(link, nodes_[index_of(rank)].link);
    for (const Rank rank : to) link = worse_of(link, nodes_[index_of(rank)].link);
    const auto messages = static_cast<double>(std::max(from.size(), to.size()) - 1);
    return {0, 0, link.latency_s + 2 * messages * link.message_s, transfer_seconds(link, bytes)};
  }

  // One Step's way through each stage.
  std::vector<StageTime> pass(const StepShape& step) const {
    constexpr Rank coordinator[] = {Rank::coordinator};
    const double residual_bytes =
        step.tokens * sizeof(float) * program_.axis_of(program_.embedding.output).length;
    std::vector<StageTime> times;
    std::span<const Rank> before = coordinator;
    for (const Stage& stage : cut_.stages) {
      Range parts = workload_.parts(stage.layers, &stage == &cut_.stages.back());
      if (step.is_prompt) {
        parts.end = std::clamp(std::max(program_.layer_count(), 2U) - 1, parts.begin, parts.end);
      }
      const uint32_t first = index_of(stage.nodes[0]);
      StageTime time{.slowest = first};
      if (stage.nodes.size() == 1) {
        time.add(work(first, workload_.whole_load(parts), 1, step));
      } else {
        time = group_time(stage, parts, step);
      }
      time.multiplying += seconds_per_layer * parts.size();
      const bool keeps_some = before[0] == stage.nodes[0];
      const auto count = static_cast<double>(stage.nodes.size());
      StageTime entry = hop(before, stage.nodes, residual_bytes * (keeps_some ? 1 - 1 / count : 1));
      if (step.is_prompt && cut_.stages.size() > 1) {
        entry.transfer = std::max(entry.transfer - time.total(), 0.0);
      }
      time.add(entry);
      times.push_back(time);
      before = stage.nodes;
    }
    times.back().add(hop(before, coordinator, 0));
    return times;
  }

  static StageTime sum_of(std::span<const StageTime> stages) {
    StageTime sum;
    for (const StageTime& stage : stages) sum.add(stage);
    return sum;
  }

  static const StageTime& longest_of(std::span<const StageTime> stages) {
    return *std::ranges::max_element(stages, {}, &StageTime::total);
  }

  double batch_rate() const {
    const double sequences = capacity_.sequences;
    const double steps = std::min<double>(sequences, cut_.stages.size());
    const std::vector<StageTime> stages = pass({sequences / steps, decoding_depth, false});
    return sequences / std::max(sum_of(stages).total(), steps * longest_of(stages).total());
  }

  double prompt_rate() const {
    double tokens = std::min<double>(capacity_.step_tokens, prompt_tokens);
    if (cut_.stages.size() > 1) tokens = std::min(tokens, 2 * micro_batch_);
    const std::vector<StageTime> stages = pass({tokens, prompt_tokens / 2, true});
    const double later_steps = prompt_tokens / tokens - 1;
    return prompt_tokens / (sum_of(stages).total() + later_steps * longest_of(stages).total());
  }

  static Prediction name_limit(std::span<const StageTime> stages) {
    const StageTime sum = sum_of(stages);
    Prediction prediction{.waiting = (sum.latency + sum.transfer) / sum.total(),
                          .slowest = rank_at(longest_of(stages).slowest)};
    if (prediction.waiting > 0.5) {
      prediction.limit = sum.latency > sum.transfer ? Limit::link_latency : Limit::link_rate;
    }
    return prediction;
  }

  static constexpr double NodeSpeed::*rates[] = {&NodeSpeed::read_bytes_per_s,
                                                 &NodeSpeed::int8_products_per_s,
                                                 &NodeSpeed::float_products_per_s};

  const Workload& workload_;
  const Program& program_;
  std::span<const NodeResources> nodes_;
  const Cut& cut_;
  const Capacity& capacity_;
  const double micro_batch_ = workload_.micro_batch();
  std::vector<NodeSpeed> speeds_;
};

}  // namespace

NodeResources with_figures_assumed(NodeResources node) {
  if (!node.speed.known()) {
    node.speed = node.gpu
                     ? assumed_gpu_speed
                     : NodeSpeed{5e9 * node.threads, 5e10 * node.threads, 1.5e10 * node.threads};
    node.machine_speed = {};
  }
  if (!node.link.known()) node.link = {.latency_s = 2e-6, .bytes_per_s = 4e9, .message_s = 2e-7};
  if (node.gpu) {
    node.link.latency_s += gpu_submission_s;
    node.link.bytes_per_s = std::min(node.link.bytes_per_s, gpu_bus_bytes_per_s);
  }
  return node;
}

Prediction predict(const Workload& workload, std::span<const NodeResources> nodes, const Cut& cut,
                   const Capacity& capacity) {
  return CostModel(workload, nodes, cut, capacity).predict();
}

}  // namespace caravan
