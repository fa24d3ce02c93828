#include "plan/shares.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/offload.h"

namespace caravan {
namespace {

double sum(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double working_speed(const Problem& problem, uint32_t node) {
  const NodeSpeed& speed = problem.nodes()[node].speed;
  return problem.wishes().goal == Goal::prompts ? speed.int8_products_per_s
                                                : speed.read_bytes_per_s;
}

// Whole counts near `fractions` of `units`, none above its limit. Nothing if those do not suffice.
std::optional<std::vector<double>> apportion(double units, std::span<const double> fractions,
                                             std::span<const double> limits) {
  if (sum(limits) < units) return std::nullopt;
  std::vector<double> counts;
  for (size_t i = 0; i < limits.size(); ++i) {
    counts.push_back(std::min(std::floor(fractions[i] * units + 1e-9), limits[i]));
  }
  for (auto left = static_cast<int64_t>(units - sum(counts)); left > 0; --left) {
    // To the one that is then the least overloaded.
    size_t best = counts.size();
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] >= limits[i]) continue;
      if (best == counts.size() ||
          (counts[i] + 1) * fractions[best] * (1 + 1e-9) < (counts[best] + 1) * fractions[i]) {
        best = i;
      }
    }
    ++counts[best];
  }
  return counts;
}

// Divides one stage's rows. The axes go from coarse to fine, so that the later ones make up for the
// rounding of the earlier.
class RowDivider {
 public:
  RowDivider(const Problem& problem, const Group& group, std::span<const double> rooms, Range parts)
      : problem_(problem), group_(group), parts_(parts) {
    const double common = problem.workload().common_load(parts).held_bytes;
    for (const uint32_t node : group) {
      speeds_.push_back(working_speed(problem, node));
      rooms_.push_back(std::max(rooms[node] - problem.working_bytes(node, true) - common, 0.0));
    }
  }

  /// With `whole_kv_heads`, no KV head lives on two nodes.
  bool divide(StageShares& stage, bool whole_kv_heads) {
    std::vector<AxisId> axes = problem_.workload().divided_axes();
    std::ranges::stable_sort(axes, std::greater(), [&](AxisId axis) {
      return problem_.workload().follower(axis) ? HUGE_VAL
                                                : whole_bytes(axis) / program()[axis].blocks();
    });
    double bytes_left = 0;
    for (const AxisId axis : axes) bytes_left += whole_bytes(axis);
    stage.axis_proportions.assign(program().axes.size(), {});
    for (const AxisId axis : axes) {
      std::vector<double>& counts = stage.axis_proportions[static_cast<size_t>(axis)];
      counts.resize(problem_.nodes().size());
      if (!divide_axis(axis, whole_kv_heads ? units_per_kv_head(axis) : 1, bytes_left, counts)) {
        return false;
      }
      bytes_left -= whole_bytes(axis);
    }
    stage.proportions = stage.axis_proportions[static_cast<size_t>(axes.back())];
    return true;
  }

 private:
  const Program& program() const { return problem_.program(); }

  double whole_bytes(AxisId axis) const {
    return problem_.footprint().share_bytes(axis, {0, program()[axis].blocks()}, parts_);
  }

  uint32_t units_per_kv_head(AxisId axis) const {
    const std::optional<AxisId> keys = problem_.workload().follower(axis);
    if (!keys) return 1;
    const uint32_t values = program()[axis].length / program()[*keys].heads();
    const uint32_t unit_values = share_unit(program()[axis]) * block_size;
    return std::lcm(values, unit_values) / unit_values;
  }

  bool divide_axis(AxisId axis, uint32_t bundle, double bytes_left, std::vector<double>& counts) {
    const uint32_t blocks = program()[axis].blocks();
    const uint32_t unit = share_unit(program()[axis]);
    const uint32_t bundles = ceil_div(blocks, unit * bundle);
    // A stage may have no rows along an axis, which its nodes must cover all the same.
    const double bundle_bytes = std::max(whole_bytes(axis) / bundles, 1e-6);
    bytes_left = std::max(bytes_left, 1e-6);
    std::vector<double> fractions = fill_to_caps(bytes_left, speeds_, rooms_);
    std::vector<double> limits;
    for (size_t i = 0; i < group_.size(); ++i) {
      fractions[i] /= bytes_left;
      limits.push_back(std::min<double>(std::floor(rooms_[i] / bundle_bytes), bundles));
    }
    const auto taken = apportion(bundles, fractions, limits);
    if (!taken) return false;
    uint32_t begin = 0;
    for (size_t i = 0; i < group_.size(); ++i) {
      const uint32_t end =
          std::min(begin + static_cast<uint32_t>((*taken)[i]) * bundle * unit, blocks);
      counts[group_[i]] = ceil_div(end - begin, unit);
      rooms_[i] -= problem_.footprint().share_bytes(axis, {begin, end}, parts_);
      if (rooms_[i] < 0) return false;
      begin = end;
    }
    return true;
  }

  const Problem& problem_;
  const Group& group_;
  Range parts_;
  std::vector<double> speeds_;
  std::vector<double> rooms_;
};

// Divides the layers. `ends_[i]` is where stage i's end; the last stage also has the output, if
// that is among the parts.
class LayerDivider {
 public:
  LayerDivider(const Problem& problem, std::span<const Group> groups, std::span<const double> rooms,
               Range parts)
      : problem_(problem),
        layers_{parts.begin, std::min(parts.end, problem.program().layer_count())},
        output_{layers_.end, parts.end} {
    for (const Group& group : groups) {
      const bool alone = group.size() == 1;
      double room = 0;
      double speed = 0;
      for (const uint32_t node : group) {
        const double left = rooms[node] - problem.working_bytes(node, !alone);
        room += std::max(left, 0.0);
        speed += left > 0 ? working_speed(problem, node) : 0;
      }
      // A group loses some of its room to rounding and to what each node holds whole.
      rooms_.push_back(alone || groups.size() == 1 ? room : 0.97 * room);
      speeds_.push_back(std::max(speed, 1.0));
    }
  }

  bool divide(LayerOrder order) {
    deal(order);
    for (size_t stage = 0; stage < last(); ++stage) {
      while (overflows(stage)) --ends_[stage];
    }
    for (size_t stage = last(); stage > 0; --stage) {
      while (overflows(stage) && ends_[stage - 1] < ends_[stage]) ++ends_[stage - 1];
    }
    return !overflows(0) && !overflows(last());
  }

  Range layers_of(size_t stage) const {
    return {stage == 0 ? layers_.begin : ends_[stage - 1], ends_[stage]};
  }
  Range parts_of(size_t stage) const {
    return problem_.workload().parts(layers_of(stage), stage == last() && !output_.empty());
  }

 private:
  size_t last() const { return rooms_.size() - 1; }

  bool overflows(size_t stage) const {
    const Range parts = parts_of(stage);
    return !parts.empty() && problem_.footprint().whole_bytes(parts) > rooms_[stage];
  }

  double work(Range parts) const {
    const Load load = problem_.workload().whole_load(parts);
    return load.dense_bytes + load.expert_bytes * problem_.workload().experts_met(1);
  }

  // One by one, as if all layers were alike.
  void deal(LayerOrder order) {
    const double layer_bytes = problem_.footprint().whole_bytes(layers_) / layers_.size();
    const double output_layers = problem_.wishes().goal == Goal::prompts
                                     ? 0
                                     : work(output_) / work(layers_) * layers_.size();
    std::vector<double> left = rooms_;
    left.back() -= problem_.footprint().whole_bytes(output_);
    ends_.assign(rooms_.size(), 0);
    // Stages with room come first, and of those the ones that have no work yet.
    const auto reluctance = [&](size_t stage) {
      const double load = ends_[stage] + 1 + (stage == last() ? output_layers : 0);
      const double time = (order == LayerOrder::balanced ? load : 1) / speeds_[stage];
      return std::tuple(left[stage]<layer_bytes, ends_[stage]> 0 || stage == last(), time, load);
    };
    for (uint32_t layer = 0; layer < layers_.size(); ++layer) {
      size_t best = 0;
      auto least = reluctance(0);
      for (size_t stage = 1; stage < rooms_.size(); ++stage) {
        if (const auto own = reluctance(stage); own < least) {
          best = stage;
          least = own;
        }
      }
      ++ends_[best];
      left[best] -= layer_bytes;
    }
    ends_[0] += layers_.begin;
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
  }

  const Problem& problem_;
  Range layers_;
  Range output_;
  std::vector<double> rooms_;
  std::vector<double> speeds_;
  std::vector<uint32_t> ends_;
};

StageShares stage_of_one(Range layers, size_t node, size_t node_count) {
  StageShares stage{layers, std::vector<double>(node_count)};
  stage.proportions[node] = 1;
  return stage;
}

}  // namespace

std::optional<Cut> share_out(const Problem& problem, std::span<const Group> groups,
                             std::span<const double> rooms, LayerOrder order, Range parts) {
  LayerDivider divider(problem, groups, rooms, parts);
  if (!divider.divide(order)) return std::nullopt;
  std::vector<StageShares> stages;
  for (size_t i = 0; i < groups.size(); ++i) {
    const Range own = divider.parts_of(i);
    if (own.empty()) continue;
    StageShares& stage = stages.emplace_back(
        stage_of_one(divider.layers_of(i), groups[i][0], problem.nodes().size()));
    if (groups[i].size() == 1) continue;
    const auto divides = [&](bool whole_kv_heads) {
      return RowDivider(problem, groups[i], rooms, own).divide(stage, whole_kv_heads);
    };
    if (!divides(false) && !divides(true)) return std::nullopt;
  }
  return cut_with_rest_on_coordinator(problem, std::move(stages), parts);
}

Cut cut_by_layers(const Program& program, std::span<const double> proportions) {
  size_t last = proportions.size() - 1;
  while (proportions[last] == 0) --last;
  const double total = sum(proportions);
  std::vector<StageShares> stages;
  double so_far = 0;
  for (size_t node = 0; node <= last; ++node) {
    so_far += proportions[node];
    const Range layers{stages.empty() ? 0 : stages.back().layers.end,
                       static_cast<uint32_t>(std::lround(so_far / total * program.layer_count()))};
    if (!layers.empty() || node == last) {
      stages.push_back(stage_of_one(layers, node, proportions.size()));
    }
  }
  return cut_program(program, stages);
}

}  // namespace caravan
