#include "plan/problem.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "plan/cost_model.h"
#include "plan/offload.h"
#include "plan/shares.h"
#include "program/device_layout.h"

namespace caravan {
namespace {

double real(Bytes size) { return static_cast<double>(size.count); }

}  // namespace

std::vector<double> fill_to_caps(double total, std::span<const double> weights,
                                 std::span<const double> caps) {
  std::vector<size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return caps[i] / weights[i]; });
  double weight_left = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<double> parts(weights.size());
  for (const size_t i : order) {
    const double due = total * weights[i] / std::max(weight_left, weights[i]);
    parts[i] = std::max(std::min(caps[i], due), 0.0);
    total -= parts[i];
    weight_left -= weights[i];
  }
  return parts;
}

Problem::Problem(const Workload& workload, const std::shared_ptr<const Program>& program,
                 std::span<const NodeResources> nodes, const PlanWishes& wishes,
                 const Capacity& capacity)
    : workload_(workload),
      program_(program),
      given_(nodes),
      wishes_(wishes),
      capacity_(capacity),
      footprint_(workload, program, capacity) {
  for (const NodeResources& given : nodes) nodes_.push_back(with_figures_assumed(given));
  gather_pools();
  if (wishes.buffers) probe_buffers();
  if (has_gpus(nodes)) probe_gpus();
}

void Problem::probe_gpus() {
  for (uint32_t part = 0; part <= program_->layer_count(); ++part) {
    runs_on_gpus_.push_back(find_unsupported(*program_, operations_of(*program_, part)).empty());
  }
  const DeviceLayout alone = lay_out_on_device(
      {program_, cut_program(*program_, std::array{1.0}), Rank::coordinator, capacity_}, {});
  gpu_buffers_ = real(alone.work_bytes) - real(alone.batches.scratch_bytes);
  gpu_host_buffers_ = real(alone.host_bytes());
}

bool Problem::gpus_run(Range parts) const {
  return std::all_of(runs_on_gpus_.begin() + parts.begin, runs_on_gpus_.begin() + parts.end,
                     std::identity());
}

void Problem::probe_buffers() {
  const std::vector<double> all(nodes_.size(), 1);
  std::vector<double> first(nodes_.size());
  first[0] = 1;
  least_coordinator_buffers_ = HUGE_VAL;
  for (const Cut& cut : {cut_program(*program_, first), cut_program(*program_, all),
                         cut_by_layers(*program_, all)}) {
    Assignment assignment{program_, cut, Rank::coordinator, capacity_};
    const double own = real(wishes_.buffers(assignment));
    least_coordinator_buffers_ = std::min(least_coordinator_buffers_, own);
    most_coordinator_buffers_ = std::max(most_coordinator_buffers_, own);
    for (const Rank rank : {cut.working[cut.working.size() / 2], cut.working.back()}) {
      if (rank == Rank::coordinator) continue;
      assignment.rank = rank;
      most_worker_buffers_ = std::max(most_worker_buffers_, real(wishes_.buffers(assignment)));
    }
  }
}

void Problem::gather_pools() {
  std::map<std::string, Pool> pools;
  for (uint32_t i = 0; i < nodes_.size(); ++i) {
    NodeResources& node = nodes_[i];
    node.pools.push_back({"", wishes_.budget});
    for (const MemoryPool& drawn : std::exchange(node.pools, {})) {
      Pool& pool = pools.try_emplace(drawn.key, Pool{unlimited_memory}).first->second;
      pool.size = std::min(pool.size, drawn.size);
      if (pool.members.empty() || pool.members.back() != i) pool.members.push_back(i);
      node.budget = std::min(node.budget, drawn.size);
    }
  }
  for (auto& entry : pools) {
    Pool& pool = entry.second;
    if (pool.members.size() > 1 && pool.size < unlimited_memory) pools_.push_back(std::move(pool));
  }
  std::ranges::stable_sort(pools_, {}, [](const Pool& pool) { return pool.members.size(); });
}

double Problem::idle_bytes(uint32_t node) const {
  if (nodes_[node].is_card()) return real(nodes_[node].overhead);
  return real(nodes_[node].overhead) + nodes_[node].threads * footprint_.thread_bytes() +
         (node == 0 ? least_coordinator_buffers_ : 0);
}

double Problem::working_bytes(uint32_t node, bool in_group) const {
  if (nodes_[node].is_card()) return footprint_.buffer_bytes(in_group) + gpu_buffers_;
  return footprint_.buffer_bytes(in_group) +
         (nodes_[node].gpu ? gpu_buffers_ + gpu_host_buffers_ : 0) +
         (node == 0 ? most_coordinator_buffers_ - least_coordinator_buffers_
                    : most_worker_buffers_);
}

std::vector<double> Problem::rooms(std::span<const uint32_t> working) const {
  std::vector<double> rooms(nodes_.size());
  for (const uint32_t node : working) {
    rooms[node] = std::max(real(nodes_[node].budget) - idle_bytes(node), 0.0);
  }
  for (const Pool& pool : pools_) {
    if (std::ranges::includes(pool.members, working)) continue;
    double room = real(pool.size);
    std::vector<double> speeds;
    std::vector<double> caps;
    for (const uint32_t node : pool.members) {
      room -= idle_bytes(node);
      speeds.push_back(nodes_[node].speed.read_bytes_per_s);
      caps.push_back(rooms[node]);
    }
    const std::vector<double> parts = fill_to_caps(room, speeds, caps);
    for (size_t i = 0; i < parts.size(); ++i) rooms[pool.members[i]] = parts[i];
  }
  return rooms;
}

Bytes Problem::total_budget() const {
  std::vector<double> budgets;
  for (const NodeResources& node : nodes_) budgets.push_back(real(node.budget));
  for (const Pool& pool : pools_) {
    double sum = 0;
    for (const uint32_t node : pool.members) sum += std::exchange(budgets[node], 0);
    budgets[pool.members[0]] = std::min(sum, real(pool.size));
  }
  const double total = std::accumulate(budgets.begin(), budgets.end(), 0.0);
  return {static_cast<uint64_t>(std::min(total, real(unlimited_memory)))};
}

bool Problem::within_budgets(const Cut& cut, std::span<const double> needs) const {
  for (size_t node = 0; node < nodes_.size(); ++node) {
    // A worker that is too small even to idle is no reason to refuse the others.
    if (node > 0 && !cut.works(rank_at(node))) continue;
    if (needs[node] > real(nodes_[node].budget)) return false;
  }
  return std::ranges::all_of(pools_, [&](const Pool& pool) {
    double sum = 0;
    for (const uint32_t node : pool.members) sum += needs[node];
    return sum <= real(pool.size);
  });
}

Problem::Estimate Problem::estimate(const Cut& cut) const {
  std::vector<double> least;
  for (uint32_t node = 0; node < nodes_.size(); ++node) least.push_back(idle_bytes(node));
  std::vector<double> most = least;
  most[0] += most_coordinator_buffers_ - least_coordinator_buffers_;
  for (const Stage& stage : cut.stages) {
    const Range parts = workload_.parts(stage.layers, &stage == &cut.stages.back());
    for (const Rank rank : stage.nodes) {
      const uint32_t node = index_of(rank);
      if (nodes_[node].gpu && !gpus_run(parts)) return {false, false, HUGE_VAL};
      least[node] += workload_.common_load(parts).held_bytes;
      for (const AxisId axis : workload_.divided_axes()) {
        least[node] += footprint_.share_bytes(axis, cut.of(axis)[node], parts);
      }
      most[node] = least[node] + working_bytes(node, stage.nodes.size() > 1);
    }
  }
  return {within_budgets(cut, least), within_budgets(cut, most),
          std::accumulate(most.begin(), most.end(), 0.0)};
}

Plan Problem::lay_out_plan(Cut cut) const {
  Plan plan{program_, std::move(cut), capacity_, {}, {given_.begin(), given_.end()}};
  Assignment assignment = plan.assignment(Rank::coordinator);
  while (plan.nodes.size() < nodes_.size()) {
    assignment.rank = rank_at(plan.nodes.size());
    plan.nodes.push_back(lay_out_node(assignment));
  }
  divide_budgets(plan);
  return plan;
}

NodePlan Problem::lay_out_node(const Assignment& assignment) const {
  const NodeResources& node = nodes_[index_of(assignment.rank)];
  const bool works = assignment.stage() != nullptr;
  if (node.is_card() && !works) return {node.budget};
  const Bytes beside =
      node.overhead + (wishes_.buffers && !node.is_card() ? wishes_.buffers(assignment) : Bytes());
  if (!node.gpu || !works) {
    const Layout layout = lay_out(assignment, {node.threads});
    return {node.budget, layout.total() + beside, layout.weight_bytes, layout.cache_bytes,
            layout.scratch_bytes};
  }
  const DeviceLayout layout = lay_out_on_device(assignment, node.gpu->limits);
  const Bytes scratch = layout.work_bytes + (node.is_card() ? Bytes() : layout.host_bytes());
  return {.budget = node.budget,
          .planned = layout.weight_bytes + layout.cache_bytes + scratch + beside,
          .weights = layout.weight_bytes,
          .cache = layout.cache_bytes,
          .scratch = scratch,
          .obstacle = layout.obstacle};
}

// Each member of a pool gets its need and an equal part of the rest, or else its part of too
// little.
void Problem::divide_budgets(Plan& plan) const {
  for (const Pool& pool : pools_) {
    Bytes planned;
    for (const uint32_t node : pool.members) planned += plan.nodes[node].planned;
    for (const uint32_t member : pool.members) {
      NodePlan& node = plan.nodes[member];
      const uint64_t part =
          planned <= pool.size
              ? node.planned.count + (pool.size.count - planned.count) / pool.members.size()
              : static_cast<uint64_t>(real(node.planned) / real(planned) * real(pool.size));
      node.budget = std::min(node.budget, Bytes{part});
    }
  }
}

bool Problem::fits(const Plan& plan) const {
  std::vector<double> needs;
  for (const NodePlan& node : plan.nodes) {
    if (!node.obstacle.empty()) return false;
    needs.push_back(real(node.planned));
  }
  return within_budgets(plan.cut, needs);
}

}  // namespace caravan
