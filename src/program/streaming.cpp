#include "program/streaming.h"

#include <algorithm>

namespace caravan {
namespace {

// Larger reads gain little on any disk.
constexpr Bytes longest_stream_read = mebibytes(2);

// The tiles that one Project multiplies.
struct Operand {
  const Project* project;
  uint64_t stride;
  uint32_t tiles;
  uint32_t matrices;

  bool is_routed() const { return project->routing.has_value(); }
  uint64_t bytes() const { return round_up(stride * tiles * matrices, cache_line_bytes); }
};

struct Operands {
  explicit Operands(const Assignment& assignment) {
    const Program& program = *assignment.program;
    const Range operations = assignment.operations();
    for (uint32_t i = operations.begin; i < operations.end; ++i) {
      const auto* project = std::get_if<Project>(&program.operations[i]);
      if (project == nullptr) continue;
      const Weight& first = program[project->linear.matrix];
      const uint64_t up = project->up ? held_block_bytes(program[project->up->matrix]) : 0;
      const Operand operand{project, held_block_bytes(first) + up, assignment.held(first).size(),
                            first.matrices};
      if (operand.tiles == 0) continue;
      all.push_back(operand);
      (operand.is_routed() ? routed_bytes : dense_bytes) += operand.bytes();
      widest = std::max(widest, operand.stride);
    }
    for (const Weight& weight : program.weights) {
      if (weight.is_vector()) vector_bytes += size_of_vector(assignment, weight);
    }
  }

  static uint64_t size_of_vector(const Assignment& assignment, const Weight& weight) {
    return held_block_bytes(weight) * assignment.held(weight).size() * weight.matrices;
  }

  std::vector<Operand> all;
  uint64_t dense_bytes = 0;
  uint64_t routed_bytes = 0;
  uint64_t vector_bytes = 0;
  uint64_t widest = 0;
};

uint64_t ring_bytes(const StreamRing& ring) { return StreamRing::slots * ring.slot_bytes(); }

// Hands out room to operands in proportion to their sizes. What one cannot use goes to the next.
class Ration {
 public:
  Ration(uint64_t room, uint64_t demand) : room_(std::min(room, demand)), demand_(demand) {}

  /// How many of the operand's `count` units stay in memory.
  uint32_t take(const Operand& operand, uint32_t count) {
    if (room_ == demand_) return count;
    asked_ += operand.bytes();
    const double part = static_cast<double>(asked_) / static_cast<double>(demand_);
    const uint64_t due = static_cast<uint64_t>(part * static_cast<double>(room_)) /
                         cache_line_bytes * cache_line_bytes;
    const uint64_t unit = operand.stride * operand.tiles * operand.matrices / count;
    const uint64_t kept = std::min<uint64_t>(count, (due - given_) / unit);
    given_ += round_up(kept * unit, cache_line_bytes);
    return kept;
  }

 private:
  uint64_t room_;
  uint64_t demand_;
  uint64_t asked_ = 0;
  uint64_t given_ = 0;
};

void place_operand(const Program& program, const Operand& operand, Ration& ration, Layout& layout) {
  const uint32_t count = operand.is_routed() ? operand.matrices : operand.tiles;
  const uint32_t kept = ration.take(operand, count);
  const uint64_t whole = operand.stride * operand.tiles * operand.matrices;
  const uint64_t kept_bytes = whole / count * kept;
  WeightRegion region{layout.weight_bytes.count, operand.stride};
  layout.weight_bytes += {round_up(kept_bytes, cache_line_bytes)};
  if (kept < count) {
    region.streamed = {layout.stream_file_bytes.count, operand.is_routed() ? 0 : kept,
                       operand.is_routed() ? kept : 0};
    layout.streamed_bytes += {whole - kept_bytes};
    layout.stream_file_bytes +=
        {round_up(operand.is_routed() ? whole : whole - kept_bytes, StreamRing::sector)};
  }
  const WeightId first = operand.project->linear.matrix;
  layout.weights[static_cast<size_t>(first)] = region;
  if (!operand.project->up) return;
  region.offset += held_block_bytes(program[first]);
  if (region.streamed) region.streamed->file_offset += held_block_bytes(program[first]);
  layout.weights[static_cast<size_t>(operand.project->up->matrix)] = region;
}

}  // namespace

Bytes least_weight_memory(const Assignment& assignment) {
  const Operands operands(assignment);
  return {operands.vector_bytes + std::min(ring_bytes({.read_bytes = operands.widest}),
                                           operands.dense_bytes + operands.routed_bytes)};
}

void stream_excess(const Assignment& assignment, Layout& layout) {
  const Program& program = *assignment.program;
  const Operands operands(assignment);
  const Bytes least = least_weight_memory(assignment);
  if (least >= layout.weight_bytes) return;
  const uint64_t room = std::max(*assignment.weight_memory, least).count - operands.vector_bytes;
  layout.ring.read_bytes = std::max(
      operands.widest, std::min(longest_stream_read.count, room / (16 * StreamRing::slots)));
  if (ring_bytes(layout.ring) > room) layout.ring.read_bytes = operands.widest;
  layout.weight_bytes = {ring_bytes(layout.ring)};

  const uint64_t left = room - ring_bytes(layout.ring);
  Ration dense(left, operands.dense_bytes);
  Ration routed(left - std::min(left, operands.dense_bytes), operands.routed_bytes);
  for (const Operand& operand : operands.all) {
    place_operand(program, operand, operand.is_routed() ? routed : dense, layout);
  }
  for (size_t id = 0; id < program.weights.size(); ++id) {
    if (!program.weights[id].is_vector()) continue;
    layout.weights[id].offset = layout.weight_bytes.count;
    layout.weight_bytes += {Operands::size_of_vector(assignment, program.weights[id])};
  }
}

std::optional<uint64_t> streamed_offset(const Assignment& assignment, const Layout& layout,
                                        WeightId id, uint32_t matrix, uint32_t block) {
  const WeightRegion& region = layout.weights[static_cast<size_t>(id)];
  if (!region.streamed) return std::nullopt;
  const Range held = assignment.held((*assignment.program)[id]);
  const Range in_file{held.begin + region.streamed->kept_tiles, held.end};
  if (block < in_file.begin) return std::nullopt;
  return region.streamed->file_offset +
         (uint64_t{matrix} * in_file.size() + block - in_file.begin) * region.stride_bytes;
}

}  // namespace caravan
