#pragma once

#include "plan/plan.h"
#include "plan/workload.h"

namespace caravan {

/// A model and a cluster at one Capacity: all that judging a Cut's memory takes.
class Problem {
 public:
  /// A pool of two or more nodes.
  struct Pool {
    Bytes size;
    std::vector<uint32_t> members;
  };

  /// All but the Capacity must outlive it.
  Problem(const Workload& workload, const std::shared_ptr<const Program>& program,
          std::span<const NodeResources> nodes, const PlanWishes& wishes, const Capacity& capacity);

  const Workload& workload() const { return workload_; }
  const Program& program() const { return *program_; }
  const Footprint& footprint() const { return footprint_; }
  const PlanWishes& wishes() const { return wishes_; }
  const Capacity& capacity() const { return capacity_; }
  /// With speeds and links, and without pools.
  std::span<const NodeResources> nodes() const { return nodes_; }
  std::span<const Pool> pools() const { return pools_; }
  std::span<const NodeResources> given_nodes() const { return given_; }

  /// Whether GPUs have shaders for all of these. Only for a cluster that has GPUs.
  bool gpus_run(Range parts) const;

  /// What a node needs even if it does not work.
  double idle_bytes(uint32_t node) const;
  /// The most that working adds to that, beside weights and caches.
  double working_bytes(uint32_t node, bool in_group) const;
  /// For each node, what it has left beside that if only `working` do. They divide a pool by their
  /// speeds, unless all are in it: then no choice of shares matters to it.
  std::vector<double> rooms(std::span<const uint32_t> working) const;
  /// What the nodes may plan for together.
  Bytes total_budget() const;

  /// From the linear sums, which leave only the buffers in doubt.
  struct Estimate {
    bool may_fit;
    bool surely_fits;
    double bytes;
  };
  Estimate estimate(const Cut& cut) const;

  /// From each node's Layout. It may not fit, and has no prediction.
  Plan lay_out_plan(Cut cut) const;
  bool fits(const Plan& plan) const;

 private:
  void gather_pools();
  void probe_buffers();
  void probe_gpus();
  NodePlan lay_out_node(const Assignment& assignment) const;
  bool within_budgets(const Cut& cut, std::span<const double> needs) const;
  void divide_budgets(Plan& plan) const;

  const Workload& workload_;
  const std::shared_ptr<const Program>& program_;
  std::span<const NodeResources> given_;
  const PlanWishes& wishes_;
  Capacity capacity_;
  Footprint footprint_;
  std::vector<NodeResources> nodes_;
  std::vector<Pool> pools_;  ///< The inner ones first.
  /// Of the wishes' buffers, over the kinds of Cut.
  double least_coordinator_buffers_ = 0;
  double most_coordinator_buffers_ = 0;
  double most_worker_buffers_ = 0;
  std::vector<bool> runs_on_gpus_;  ///< By part.
  /// What a GPU adds to a CPU's buffers, on the device and on its host.
  double gpu_buffers_ = 0;
  double gpu_host_buffers_ = 0;
};

/// Divides `total` by `weights`, giving none more than its cap. If the caps do not suffice, they
/// are the result.
std::vector<double> fill_to_caps(double total, std::span<const double> weights,
                                 std::span<const double> caps);

}  // namespace caravan
