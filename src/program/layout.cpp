#include "program/layout.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace caravan {
namespace {

uint64_t whole_lines(uint64_t bytes) { return round_up(bytes, cache_line_bytes); }

Bytes place_weights(const Assignment& assignment, std::vector<WeightRegion>& regions) {
  const Program& program = *assignment.program;
  regions.resize(program.weights.size());
  uint64_t end = 0;
  const auto place_together = [&](std::initializer_list<WeightId> ids) {
    uint64_t stride = 0;
    for (const WeightId id : ids) stride += held_block_bytes(program[id]);
    uint64_t offset = end;
    for (const WeightId id : ids) {
      regions[static_cast<size_t>(id)] = {offset, stride};
      offset += held_block_bytes(program[id]);
    }
    const Weight& first = program[*ids.begin()];
    end += whole_lines(stride * assignment.held(first).size() * first.matrices);
  };
  for (const Operation& operation : program.operations) {
    const auto* project = std::get_if<Project>(&operation);
    if (project == nullptr) continue;
    if (project->up) {
      place_together({project->linear.matrix, project->up->matrix});
    } else {
      place_together({project->linear.matrix});
    }
  }
  for (uint32_t id = 0; id < regions.size(); ++id) {
    if (program.weights[id].is_vector()) place_together({WeightId{id}});
  }
  return {end};
}

uint64_t buffer_bytes(const Assignment& assignment, const Buffer& buffer, uint32_t tokens) {
  const uint64_t rows = uint64_t{tokens} * buffer.rows_per_token;
  if (buffer.storage == Storage::routing) {
    return 4 * ((*assignment.program)[buffer.axis].length + 1 + rows * routing_words_per_slot);
  }
  return rows * assignment.held(buffer).size() * item_bytes(buffer.storage);
}

// First fit, in the order in which buffers come alive. Returns the bytes used from `start` on.
uint64_t place_buffers(const Assignment& assignment, uint64_t start,
                       std::vector<uint64_t>& offsets) {
  const Program& program = *assignment.program;
  const std::vector<Range> lifetimes = buffer_lifetimes(program);
  const auto outputs_from = static_cast<uint32_t>(
      std::ranges::find_if(program.operations,
                           [](const auto& op) { return std::holds_alternative<KeepOutputs>(op); }) -
      program.operations.begin());
  std::vector<uint32_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t id) { return lifetimes[id].begin; });

  struct Tenant {
    uint64_t end;
    uint32_t until;
  };
  std::multimap<uint64_t, Tenant> tenants;
  uint64_t highest = start;
  offsets.resize(lifetimes.size());
  for (const uint32_t id : order) {
    const Range lifetime = lifetimes[id];
    std::erase_if(tenants, [&](const auto& entry) { return entry.second.until <= lifetime.begin; });
    const Capacity& capacity = assignment.capacity;
    const uint64_t size = whole_lines(
        buffer_bytes(assignment, program.buffers[id],
                     lifetime.begin > outputs_from ? capacity.step_outputs : capacity.step_tokens));
    uint64_t offset = start;
    for (const auto& [begin, tenant] : tenants) {
      if (offset + size <= begin) break;
      offset = std::max(offset, tenant.end);
    }
    tenants.emplace(offset, Tenant{offset + size, lifetime.end});
    offsets[id] = offset;
    highest = std::max(highest, offset + size);
  }
  return highest - start;
}

// A thread has two work areas, each for a tile's sums, an attention task's rows or a whole row.
uint64_t thread_bytes(const Assignment& assignment) {
  const Program& program = *assignment.program;
  uint64_t floats = uint64_t{assignment.capacity.step_tokens} * block_size;
  floats =
      std::max(floats, uint64_t{program.axis_of(program.embedding.output).blocks()} * block_size);
  for (const Axis& axis : program.axes) {
    floats = std::max(floats, uint64_t{max_attention_rows} * round_up(axis.head_size, block_size));
  }
  return 2 * floats * sizeof(float);
}

}  // namespace

uint64_t held_block_bytes(const Weight& weight) {
  return weight.is_vector() ? block_size * sizeof(float) : tile_bytes(weight.type, weight.columns);
}

uint64_t weight_offset(const Assignment& assignment, const Layout& layout, WeightId id,
                       uint32_t matrix, uint32_t block) {
  const Weight& weight = (*assignment.program)[id];
  const Range held = assignment.held(weight);
  const WeightRegion& region = layout.weights[static_cast<size_t>(id)];
  return region.offset +
         (uint64_t{matrix} * held.size() + block - held.begin) * region.stride_bytes;
}

Layout lay_out(const Assignment& assignment, const DeviceTraits& device) {
  const Program& program = *assignment.program;
  Layout layout;
  layout.weight_bytes = place_weights(assignment, layout.weights);

  layout.caches.resize(program.operations.size());
  for (size_t i = 0; i < program.operations.size(); ++i) {
    const auto* attend = std::get_if<Attend>(&program.operations[i]);
    if (attend == nullptr) continue;
    const AxisId keys = program[attend->keys].axis;
    const CacheShape shape{assignment.capacity.cache_type, program[keys].head_size};
    const uint64_t pages = assignment.capacity.pool_pages(program.windows[attend->page_pool]);
    layout.caches[i] = {layout.total().count,
                        whole_lines(pages * shape.page_bytes() + cache_slack_bytes)};
    layout.cache_bytes += {layout.caches[i].head_bytes * assignment.heads(keys).size()};
  }

  layout.scratch_bytes += {place_buffers(assignment, layout.total().count, layout.buffers)};
  layout.thread_scratch = layout.total().count;
  layout.bytes_per_thread = thread_bytes(assignment);
  layout.scratch_bytes += {layout.bytes_per_thread * device.threads};
  return layout;
}

}  // namespace caravan
