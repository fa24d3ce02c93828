#include "plan/workload.h"

#include <array>
#include <cmath>

namespace caravan {
namespace {

constexpr std::array load_members{
    &Load::held_bytes,     &Load::dense_bytes,        &Load::expert_bytes, &Load::int8_products,
    &Load::float_products, &Load::attention_products, &Load::gathers,      &Load::wire_bytes};

void add_times(Load& sum, const Load& term, double factor) {
  for (const auto member : load_members) sum.*member += factor * term.*member;
}

double buffers_of(const Layout& layout) {
  return static_cast<double>(layout.scratch_bytes.count - layout.bytes_per_thread);
}

}  // namespace

Range operations_of(const Program& program, uint32_t part) {
  return {program.boundaries[part].operation,
          part < program.layer_count() ? program.boundaries[part + 1].operation
                                       : static_cast<uint32_t>(program.operations.size())};
}

Workload::Workload(const Program& program)
    : program_(program),
      sums_(program.layer_count() + 2, std::vector<Load>(program.axes.size() + 2)),
      followers_(program.axes.size()) {
  for (const Buffer& buffer : program.buffers) {
    if (buffer.storage != Storage::routing) continue;
    active_fraction_ = static_cast<double>(buffer.rows_per_token) / program[buffer.axis].length;
  }
  for (const Weight& weight : program.weights) {
    entry(weight.layer, weight.axis, weight.reach).held_bytes +=
        units(weight) * static_cast<double>(held_block_bytes(weight));
  }
  for (uint32_t part = 0; part <= program.layer_count(); ++part) {
    const Range operations = operations_of(program, part);
    for (uint32_t i = operations.begin; i < operations.end; ++i) {
      add_operation(part, program.operations[i]);
    }
  }
  accumulate();
  for (uint32_t id = 0; id < program.axes.size(); ++id) {
    if (const auto readers = program.axes[id].readers) {
      followers_[index(*readers)] = AxisId{id};
    } else if (sums_.back()[id].held_bytes > 0) {
      divided_.push_back(AxisId{id});
    }
  }
}

Load& Workload::entry(uint32_t part, AxisId axis, Reach reach) {
  return sums_[part + 1][reach == Reach::own ? index(axis) : program_.axes.size()];
}

// How many blocks of it an entry stands for.
double Workload::units(const Weight& weight) const {
  return static_cast<double>(weight.matrices) *
         (weight.reach == Reach::own ? 1 : program_[weight.axis].blocks());
}

void Workload::add_product(uint32_t part, const Linear& linear, bool routed) {
  const Weight& matrix = program_[linear.matrix];
  Load& load = entry(part, matrix.axis, matrix.reach);
  (routed ? load.expert_bytes : load.dense_bytes) +=
      units(matrix) * static_cast<double>(held_block_bytes(matrix));
  const bool quantized = program_[linear.input].storage == Storage::quantized;
  (quantized ? load.int8_products : load.float_products) +=
      units(matrix) * (routed ? active_fraction_ : 1) * block_size * matrix.columns;
}

void Workload::add_operation(uint32_t part, const Operation& operation) {
  if (const auto* project = std::get_if<Project>(&operation)) {
    add_product(part, project->linear, project->routing.has_value());
    if (project->up) add_product(part, *project->up, project->routing.has_value());
  } else if (const auto* attend = std::get_if<Attend>(&operation)) {
    entry(part, program_[attend->queries].axis, Reach::own).attention_products += 2 * block_size;
  } else if (const auto* gather = std::get_if<Gather>(&operation)) {
    Load& load = entry(part, program_[gather->buffers[0]].axis, Reach::own);
    load.gathers += 1;
    load.wire_bytes += static_cast<double>(wire_block_bytes(program_, *gather));
  }
}

void Workload::accumulate() {
  const size_t axes = program_.axes.size();
  for (size_t part = 1; part < sums_.size(); ++part) {
    std::vector<Load>& row = sums_[part];
    row[axes + 1] = row[axes];
    for (size_t axis = 0; axis < axes; ++axis) {
      add_times(row[axes + 1], row[axis], program_.axes[axis].blocks());
    }
    for (size_t column = 0; column < row.size(); ++column) {
      add_times(row[column], sums_[part - 1][column], 1);
    }
  }
}

Load Workload::between(size_t column, Range parts) const {
  Load load = sums_[parts.end][column];
  add_times(load, sums_[parts.begin][column], -1);
  return load;
}

double Workload::experts_met(double tokens) const {
  return active_fraction_ == 1 ? 1 : 1 - std::pow(1 - active_fraction_, tokens);
}

Footprint::Footprint(const Workload& workload, const std::shared_ptr<const Program>& program,
                     const Capacity& capacity)
    : workload_(workload),
      head_caches_(program->axes.size(), std::vector<double>(program->layer_count() + 2)) {
  Assignment all{program, cut_program(*program, std::array{1.0, 0.0}), Rank::coordinator, capacity};
  const Layout alone = lay_out(all, {1});
  lone_buffers_ = buffers_of(alone);
  thread_bytes_ = static_cast<double>(alone.bytes_per_thread);
  all.cut.stages[0].nodes.push_back(rank_at(1));
  group_buffers_ = buffers_of(lay_out(all, {1}));

  for (uint32_t part = 0; part <= program->layer_count(); ++part) {
    for (std::vector<double>& sums : head_caches_) sums[part + 1] = sums[part];
    const Range operations = operations_of(*program, part);
    for (uint32_t i = operations.begin; i < operations.end; ++i) {
      const auto* attend = std::get_if<Attend>(&program->operations[i]);
      if (attend == nullptr) continue;
      head_caches_[static_cast<size_t>((*program)[attend->keys].axis)][part + 1] +=
          static_cast<double>(alone.caches[i].head_bytes);
    }
  }
}

double Footprint::head_cache_bytes(AxisId keys, Range parts) const {
  const std::vector<double>& sums = head_caches_[static_cast<size_t>(keys)];
  return sums[parts.end] - sums[parts.begin];
}

double Footprint::whole_bytes(Range parts) const {
  double bytes = workload_.whole_load(parts).held_bytes;
  for (const AxisId axis : workload_.divided_axes()) {
    if (const auto keys = workload_.follower(axis)) {
      bytes += workload_.program()[*keys].heads() * head_cache_bytes(*keys, parts);
    }
  }
  return bytes;
}

double Footprint::share_bytes(AxisId axis, Range blocks, Range parts) const {
  const double own = blocks.size() * workload_.block_load(axis, parts).held_bytes;
  const std::optional<AxisId> follower = workload_.follower(axis);
  if (!follower) return own;
  const Axis& queries = workload_.program()[axis];
  const Axis& keys = workload_.program()[*follower];
  const Range heads = heads_read(queries, keys, heads_in(queries, blocks));
  const uint32_t key_blocks =
      ceil_div(heads.end * keys.head_size, block_size) - heads.begin * keys.head_size / block_size;
  return own + key_blocks * workload_.block_load(*follower, parts).held_bytes +
         heads.size() * head_cache_bytes(*follower, parts);
}

}  // namespace caravan
