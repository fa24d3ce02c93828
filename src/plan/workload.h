#pragma once

#include <vector>

#include "program/layout.h"

// A Program as sums that are linear in a node's share, so that thousands of Cuts can be judged
// quickly. A range of "parts" is one of layers, with one more index for the output.

namespace caravan {

/// What one block of an axis costs, over some parts.
struct Load {
  double held_bytes = 0;
  double dense_bytes = 0;   ///< Read for any Step.
  double expert_bytes = 0;  ///< Of all experts, of which a Step reads some.
  double int8_products = 0;
  double float_products = 0;      ///< Both for each token.
  double attention_products = 0;  ///< For each token and each position that it sees.
  double gathers = 0;             ///< Their number, not for each block.
  double wire_bytes = 0;          ///< For each token, over all the gathers.
};

Range operations_of(const Program& program, uint32_t part);

/// A table of running sums, by part and by axis.
class Workload {
 public:
  explicit Workload(const Program& program);

  const Program& program() const { return program_; }
  /// Those along which nodes divide weights, but for KV heads, which follow their readers.
  const std::vector<AxisId>& divided_axes() const { return divided_; }
  /// The KV heads that an axis of query heads reads.
  std::optional<AxisId> follower(AxisId axis) const { return followers_[index(axis)]; }

  Load block_load(AxisId axis, Range parts) const { return between(index(axis), parts); }
  /// Of what every node of a stage holds and computes whole.
  Load common_load(Range parts) const { return between(program_.axes.size(), parts); }
  /// Of a node that has the parts to itself.
  Load whole_load(Range parts) const { return between(program_.axes.size() + 1, parts); }

  /// The part of the experts that so many tokens meet.
  double experts_met(double tokens) const;
  uint32_t micro_batch() const { return micro_batch_; }
  /// Those of a stage with these layers.
  Range parts(Range layers, bool last) const { return {layers.begin, layers.end + (last ? 1 : 0)}; }
  Range all_parts() const { return {0, program_.layer_count() + 1}; }

 private:
  static size_t index(AxisId axis) { return static_cast<size_t>(axis); }
  Load between(size_t column, Range parts) const;
  Load& entry(uint32_t part, AxisId axis, Reach reach);
  double units(const Weight& weight) const;
  void add_product(uint32_t part, const Linear& linear, bool routed);
  void add_operation(uint32_t part, const Operation& operation);
  void accumulate();

  const Program& program_;
  std::vector<std::vector<Load>> sums_;  ///< [part][axis, then common, then whole]
  std::vector<AxisId> divided_;
  std::vector<std::optional<AxisId>> followers_;
  double active_fraction_ = 1;
  uint32_t micro_batch_ = least_micro_batch(program_);
};

/// What depends on the Capacity too, read off the Layouts of nodes that hold everything.
class Footprint {
 public:
  Footprint(const Workload& workload, const std::shared_ptr<const Program>& program,
            const Capacity& capacity);

  /// For one KV head.
  double head_cache_bytes(AxisId keys, Range parts) const;
  /// The weights and caches of a node that has the parts to itself.
  double whole_bytes(Range parts) const;
  /// The weights and caches that come with `blocks` of a divided axis, its follower's included.
  double share_bytes(AxisId axis, Range blocks, Range parts) const;
  /// At most, for a node that works.
  double buffer_bytes(bool in_group) const { return in_group ? group_buffers_ : lone_buffers_; }
  double thread_bytes() const { return thread_bytes_; }

 private:
  const Workload& workload_;
  std::vector<std::vector<double>> head_caches_;  ///< Running sums, [axis][part].
  double lone_buffers_;
  double group_buffers_;
  double thread_bytes_;
};

}  // namespace caravan
