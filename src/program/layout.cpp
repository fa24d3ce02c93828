#include "program/layout.h"

#include <algorithm>

#include "program/streaming.h"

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
  const Range operations = assignment.operations();
  for (uint32_t i = operations.begin; i < operations.end; ++i) {
    const auto* project = std::get_if<Project>(&program.operations[i]);
    if (project == nullptr) continue;
    if (project->up) {
      place_together({project->linear.matrix, project->up->matrix});
    } else {
      place_together({project->linear.matrix});
    }
  }
  for (uint32_t id = 0; id < regions.size(); ++id) {
    const Weight& weight = program.weights[id];
    if (weight.is_vector() && !assignment.held(weight).empty()) place_together({WeightId{id}});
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

// A buffer, or the wire of an exchange.
struct Tenant {
  Range lifetime;
  bool is_wire;
  uint32_t index;  ///< Of the buffer or the operation.
  bool outputs_only = false;
};

// In the order in which they come alive.
std::vector<Tenant> list_tenants(const Assignment& assignment) {
  const Program& program = *assignment.program;
  const Range operations = assignment.operations();
  std::vector<Tenant> tenants;
  const std::vector<Range> lifetimes = buffer_lifetimes(program, operations);
  for (uint32_t id = 0; id < lifetimes.size(); ++id) {
    if (!lifetimes[id].empty()) tenants.push_back({lifetimes[id], false, id});
  }
  for (uint32_t i = operations.begin; i < operations.end && assignment.gathers(); ++i) {
    const auto* gather = std::get_if<Gather>(&program.operations[i]);
    if (gather != nullptr && packs(program, *gather)) {
      tenants.push_back({{std::max(i, 1U) - 1, i + 1}, true, i});
    }
  }
  std::ranges::stable_sort(tenants, {}, [](const Tenant& tenant) { return tenant.lifetime.begin; });
  const uint32_t keep = keep_outputs_at(program);
  for (Tenant& tenant : tenants) {
    tenant.outputs_only = (tenant.is_wire ? tenant.index : tenant.lifetime.begin) > keep;
  }
  return tenants;
}

uint64_t tenant_bytes(const Assignment& assignment, const Tenant& tenant, uint32_t tokens) {
  const Program& program = *assignment.program;
  if (!tenant.is_wire) return buffer_bytes(assignment, program.buffers[tenant.index], tokens);
  const auto& gather = std::get<Gather>(program.operations[tenant.index]);
  return wire_block_bytes(program, gather) * tokens * program.axis_of(gather.buffers[0]).blocks();
}

// First fit, for one of so many equal `parts` of a Step. Returns the bytes used from `start` on.
uint64_t place_batch(const Assignment& assignment, std::span<const Tenant> tenants, uint32_t parts,
                     uint64_t start, BatchLayout& batch) {
  struct Lease {
    uint64_t begin;
    uint64_t end;
    uint32_t until;
  };
  std::vector<Lease> leases;
  uint64_t highest = start;
  batch.buffers.resize(assignment.program->buffers.size());
  batch.wires.resize(assignment.gathers() ? assignment.program->operations.size() : 0);
  const Capacity& capacity = assignment.capacity;
  for (const Tenant& tenant : tenants) {
    std::erase_if(leases, [&](const Lease& lease) { return lease.until <= tenant.lifetime.begin; });
    const uint32_t tokens = tenant.outputs_only ? capacity.step_outputs : capacity.step_tokens;
    const uint64_t size = whole_lines(tenant_bytes(assignment, tenant, ceil_div(tokens, parts)));
    uint64_t offset = start;
    auto next = leases.begin();
    for (; next != leases.end() && offset + size > next->begin; ++next) offset = next->end;
    leases.insert(next, {offset, offset + size, tenant.lifetime.end});
    (tenant.is_wire ? batch.wires : batch.buffers)[tenant.index] = offset;
    highest = std::max(highest, offset + size);
  }
  return highest - start;
}

void place_buffers(const Assignment& assignment, Layout& layout) {
  const std::vector<Tenant> tenants = list_tenants(assignment);
  const uint64_t start = layout.total().count;
  uint64_t size = place_batch(assignment, tenants, 1, start, layout);
  const Program& program = *assignment.program;
  const uint32_t tokens = assignment.capacity.step_tokens;
  if (assignment.gathers() && !assignment.weight_memory &&
      tokens >= 2 * least_micro_batch(program)) {
    layout.half_bytes = place_batch(assignment, tenants, 2, start, layout.half);
    layout.handover = start + 2 * layout.half_bytes;
    size = std::max(size, 2 * layout.half_bytes +
                              buffer_bytes(assignment, program[program.embedding.output], tokens));
  }
  layout.scratch_bytes += {size};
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

uint64_t wire_block_bytes(const Program& program, const Gather& gather) {
  uint64_t bytes = 0;
  for (const BufferId id : gather.buffers) {
    bytes += program[id].rows_per_token * wire_item_bytes(program[id].storage);
  }
  return bytes;
}

bool packs(const Program& program, const Gather& gather) {
  return gather.buffers.size() > 1 || program[gather.buffers[0]].storage == Storage::quantized;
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
  if (assignment.weight_memory && *assignment.weight_memory < layout.weight_bytes) {
    stream_excess(assignment, layout);
  }

  layout.caches.resize(program.operations.size());
  const Range operations = assignment.operations();
  for (size_t i = operations.begin; i < operations.end; ++i) {
    const auto* attend = std::get_if<Attend>(&program.operations[i]);
    if (attend == nullptr) continue;
    const AxisId keys = program[attend->keys].axis;
    const CacheShape shape{assignment.capacity.cache_type, program[keys].head_size};
    const uint64_t pages = assignment.capacity.pool_pages(program.windows[attend->page_pool]);
    layout.caches[i] = {layout.total().count,
                        whole_lines(pages * shape.page_bytes() + cache_slack_bytes)};
    layout.cache_bytes += {layout.caches[i].head_bytes * assignment.heads(keys).size()};
  }

  place_buffers(assignment, layout);
  layout.thread_scratch = layout.total().count;
  layout.bytes_per_thread = thread_bytes(assignment);
  layout.scratch_bytes += {layout.bytes_per_thread * device.threads};
  return layout;
}

}  // namespace caravan
