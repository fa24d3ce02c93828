#include "program/device_layout.h"

#include <algorithm>

namespace caravan {
namespace {

// Drivers find room for several such allocations more easily than for one huge one.
constexpr Bytes preferred_buffer = mebibytes(1024);
// Offsets in shaders have 32 bits.
constexpr Bytes addressable_buffer = mebibytes(4095);
// The work buffer, the vectors, and two on the host.
constexpr uint32_t other_allocations = 4;

class SlabPlacer {
 public:
  SlabPlacer(DeviceLayout& layout, Bytes largest) : layout_(layout), largest_(largest) {}

  Bytes place(uint32_t operation, Range items, uint64_t item_bytes) {
    std::vector<Bytes>& buffers = layout_.slab_buffers;
    const uint64_t room = std::min(largest_, preferred_buffer).count;
    const uint64_t most = std::max<uint64_t>(room / item_bytes, 1);
    for (uint32_t first = items.begin; first < items.end;) {
      const auto count = static_cast<uint32_t>(std::min<uint64_t>(most, items.end - first));
      if (buffers.empty() || buffers.back().count + count * item_bytes > room)
        buffers.push_back({});
      layout_.slabs[operation].push_back({{first, first + count},
                                          static_cast<uint32_t>(buffers.size() - 1),
                                          static_cast<uint32_t>(buffers.back().count)});
      buffers.back() += {count * item_bytes};
      first += count;
    }
    return {items.size() * item_bytes};
  }

 private:
  DeviceLayout& layout_;
  Bytes largest_;
};

void place_vectors(const Assignment& assignment, DeviceLayout& layout) {
  layout.vector_bytes = {cache_line_bytes};  // No buffer may be empty.
  for (const Weight& weight : assignment.program->weights) {
    layout.vectors.push_back(layout.vector_bytes.count);
    if (!weight.is_vector()) continue;
    layout.vector_bytes +=
        {held_block_bytes(weight) * assignment.held(weight).size() * weight.matrices};
  }
  layout.weight_bytes += layout.vector_bytes;
}

void place_slabs(const Assignment& assignment, Bytes largest, DeviceLayout& layout) {
  const Program& program = *assignment.program;
  layout.slabs.resize(program.operations.size());
  layout.staging_bytes = mebibytes(8);
  SlabPlacer placer(layout, largest);
  const Range operations = assignment.operations();
  for (uint32_t i = operations.begin; i < operations.end; ++i) {
    if (const auto* project = std::get_if<Project>(&program.operations[i])) {
      const Weight& matrix = program[project->linear.matrix];
      const uint64_t pair = tile_pair_bytes(program, *project);
      layout.weight_bytes += placer.place(i, assignment.held(matrix), pair * matrix.matrices);
      layout.staging_bytes = std::max(layout.staging_bytes, Bytes{pair});
    } else if (const auto* attend = std::get_if<Attend>(&program.operations[i])) {
      const AxisId keys = program[attend->keys].axis;
      const CacheShape shape{assignment.capacity.cache_type, program[keys].head_size};
      const uint64_t pages = assignment.capacity.pool_pages(program.windows[attend->page_pool]);
      layout.cache_bytes += placer.place(i, assignment.heads(keys), pages * shape.page_bytes());
    }
  }
}

// The processor's layout, without its weights, its cache and its threads.
Layout lay_out_batches(Assignment assignment) {
  assignment.weight_memory =
      assignment.weight_memory ? std::optional(Bytes{UINT64_MAX}) : std::nullopt;
  Layout layout = lay_out(assignment, {.threads = 0});
  const uint64_t start = (layout.weight_bytes + layout.cache_bytes).count;
  const auto shift = [start](uint64_t& offset) { offset -= std::min(offset, start); };
  for (auto* offsets : {&layout.buffers, &layout.wires, &layout.half.buffers, &layout.half.wires}) {
    std::ranges::for_each(*offsets, shift);
  }
  shift(layout.handover);
  std::ranges::fill(layout.weights, WeightRegion{});
  layout.weight_bytes = layout.cache_bytes = {};
  return layout;
}

StepTables lay_out_tables(const Assignment& assignment) {
  constexpr uint64_t token_entry_bytes = 16;
  const Capacity& capacity = assignment.capacity;
  StepTables tables;
  tables.outputs = token_entry_bytes * capacity.step_tokens;
  tables.pages = tables.outputs + sizeof(uint32_t) * capacity.step_outputs;
  tables.bytes = round_up(tables.pages + sizeof(uint32_t) * assignment.program->windows.size() *
                                             capacity.sequences * capacity.table_length(),
                          cache_line_bytes);
  return tables;
}

uint64_t spill_bytes(const Assignment& assignment, const Operation& operation) {
  const Program& program = *assignment.program;
  const Capacity& capacity = assignment.capacity;
  const auto row_bytes = [&](BufferId id) {
    return assignment.held(program[id]).size() * item_bytes(program[id].storage);
  };
  if (const auto* project = std::get_if<Project>(&operation)) {
    if (!project->routing || !project->accumulate) return 0;
    return row_bytes(project->output) * capacity.step_tokens *
           program[*project->routing].rows_per_token;
  }
  if (const auto* attend = std::get_if<Attend>(&operation)) {
    const AxisId heads = program[attend->queries].axis;
    return sizeof(float) * DeviceLayout::attention_parts * assignment.heads(heads).size() *
           (program[heads].head_size + 4);
  }
  if (const auto* route = std::get_if<Route>(&operation)) {
    return 2 * sizeof(float) * capacity.step_tokens * program[route->output].rows_per_token;
  }
  uint64_t bytes = 0;
  if (const auto* keep = std::get_if<KeepOutputs>(&operation)) {
    for (const BufferId id : keep->buffers) {
      bytes += round_up(row_bytes(id) * capacity.step_outputs, cache_line_bytes);
    }
  }
  return bytes;
}

std::string find_obstacle(const DeviceLayout& layout, Bytes largest, uint32_t allocations) {
  const auto too_large = [&](const char* what, Bytes size, const char* cure) {
    return fmt::format("{} would take {} in one buffer, and the device allows {}. {}", what,
                       to_string(size), to_string(largest), cure);
  };
  if (layout.work_bytes > largest) {
    return too_large("a batch", layout.work_bytes, "Use smaller batches.");
  }
  if (layout.vector_bytes > largest) {
    return too_large("norms and biases", layout.vector_bytes, "Give it fewer layers.");
  }
  for (const Bytes size : layout.slab_buffers) {
    if (size > largest) return too_large("one head's cache", size, "Use a shorter context.");
  }
  const size_t needed = layout.slab_buffers.size() + other_allocations;
  if (needed <= allocations) return {};
  return fmt::format(
      "it would take {} allocations, and the device allows {}. Give it fewer layers.", needed,
      allocations);
}

}  // namespace

bool gpu_multiplies(WeightType type) {
  return type <= WeightType::mxfp4 || type >= WeightType::q4_z32;
}

bool gpu_attends(uint32_t head_size) { return head_size % 4 == 0; }

std::string find_unsupported(const Program& program, Range operations) {
  for (uint32_t i = operations.begin; i < operations.end; ++i) {
    if (const auto* project = std::get_if<Project>(&program.operations[i])) {
      for (const Linear& linear : {project->linear, project->up.value_or(project->linear)}) {
        const WeightType type = program[linear.matrix].type;
        if (!gpu_multiplies(type)) return fmt::format("{} weights", info(type).name);
      }
    } else if (const auto* attend = std::get_if<Attend>(&program.operations[i])) {
      const uint32_t size = program.axis_of(attend->keys).head_size;
      if (!gpu_attends(size)) return fmt::format("heads of {} values", size);
    }
  }
  return {};
}

uint64_t tile_pair_bytes(const Program& program, const Project& project) {
  return held_block_bytes(program[project.linear.matrix]) +
         (project.up ? held_block_bytes(program[project.up->matrix]) : 0);
}

DeviceLayout lay_out_on_device(const Assignment& assignment, const BufferLimits& limits) {
  const Bytes largest = std::min(limits.largest_buffer, addressable_buffer);
  DeviceLayout layout{.batches = lay_out_batches(assignment), .tables = lay_out_tables(assignment)};
  layout.tables_offset = round_up(layout.batches.scratch_bytes.count, cache_line_bytes);
  layout.spill_offset = layout.tables_offset + 2 * layout.tables.bytes;
  uint64_t spill = 0;
  const Range operations = assignment.operations();
  for (uint32_t i = operations.begin; i < operations.end; ++i) {
    spill = std::max(spill, spill_bytes(assignment, assignment.program->operations[i]));
  }
  layout.work_bytes = {layout.spill_offset + round_up(spill, cache_line_bytes)};
  place_vectors(assignment, layout);
  place_slabs(assignment, largest, layout);
  const std::string unsupported = find_unsupported(*assignment.program, operations);
  layout.obstacle =
      unsupported.empty()
          ? find_obstacle(layout, largest, limits.allocations)
          : fmt::format("GPUs cannot run {}. Give those layers to a CPU.", unsupported);
  return layout;
}

}  // namespace caravan
