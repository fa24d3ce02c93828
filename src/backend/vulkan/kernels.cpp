#include "backend/vulkan/kernels.h"

#include <algorithm>

#include "backend/vulkan/shaders/parameters.h"

namespace caravan::vulkan {
namespace {

constexpr uint32_t few_tokens = 4;
// Beyond two passes over the weights, the tiled kernel's one is quicker, though it has fewer
// threads.
constexpr uint32_t most_untiled_rows = 2 * few_tokens;

// formats.glsl unpacks this.
uint32_t format_of(const Program& program, const Linear& linear) {
  const WeightType type = program[linear.matrix].type;
  const WeightTypeInfo& format = info(type);
  const BlockShape shape = block_shape(type);
  return static_cast<uint32_t>(type) | shape.small_bytes() << 5 | shape.word_count << 8 |
         ceil_div(format.block_values, block_size) << 14 |
         uint32_t{format.group_values == 16} << 18 | uint32_t{format.has_minimum} << 19 |
         uint32_t{program[linear.input].storage == Storage::quantized} << 20;
}

struct KernelLister {
  const Assignment& assignment;
  const Program& program;
  std::vector<Kernel> kernels;

  void operator()(const Project& project) {
    const uint32_t most = assignment.capacity.step_tokens;
    for (const uint32_t tokens : {1U, std::min(few_tokens, most), most}) {
      const uint32_t rows = tokens * program[project.linear.input].rows_per_token;
      kernels.push_back(product_kernel(program, project, rows));
    }
    if (project.routing && project.accumulate) kernels.push_back({Shader::add});
  }
  void operator()(const Attend& attend) {
    kernels.insert(kernels.end(), {heads_kernel(assignment, attend.keys),
                                   attention_kernel(assignment, attend, true),
                                   attention_kernel(assignment, attend, false),
                                   {Shader::merge}});
  }
  void operator()(const NormalizeHeads& op) {
    kernels.push_back(heads_kernel(assignment, op.heads));
  }
  void operator()(const Rotate& op) { kernels.push_back(heads_kernel(assignment, op.heads)); }
  void operator()(const Route& /*op*/) { kernels.push_back({Shader::route}); }
  void operator()(const AddScaled& /*op*/) { kernels.push_back({Shader::add}); }
  void operator()(const auto& /*op*/) {}
};

}  // namespace

uint32_t chunk_rows(uint32_t rows, uint32_t experts) {
  if (experts != 0) return rows > 2 * experts ? tiled_tokens : 1;
  return rows == 1 ? 1 : rows <= most_untiled_rows ? few_tokens : tiled_tokens;
}

uint32_t chunk_count(uint32_t rows, uint32_t experts) {
  const uint32_t each = chunk_rows(rows, experts);
  return experts == 0 ? ceil_div(rows, each) : std::min(rows, rows / each + experts);
}

uint32_t experts_of(const Program& program, const Project& project) {
  return project.routing ? program.axis_of(*project.routing).length : 0;
}

Kernel product_kernel(const Program& program, const Project& project, uint32_t rows) {
  const uint32_t chunk = chunk_rows(rows, experts_of(program, project));
  const bool two_inputs =
      chunk == tiled_tokens && project.up && project.up->input != project.linear.input;
  return {Shader::project,
          {format_of(program, project.linear), project.up ? format_of(program, *project.up) : 0,
           chunk, two_inputs ? 2U : 1U}};
}

AttentionTile attention_tile(const Program& program, const Attend& attend, bool decoding) {
  const Axis& queries = program.axis_of(attend.queries);
  const uint32_t group = queries.heads() / program.axis_of(attend.keys).heads();
  // Their queries must fit in 8 KiB of shared memory.
  const uint32_t rows = queries.head_size <= 256 ? 8 : 4;
  const uint32_t heads = ceil_div(group, ceil_div(group, rows));
  return {group, heads, decoding ? 1 : rows / heads};
}

Kernel attention_kernel(const Assignment& assignment, const Attend& attend, bool decoding) {
  const AttentionTile tile = attention_tile(*assignment.program, attend, decoding);
  const auto cache = heads_kernel(assignment, attend.keys).constants;
  return {Shader::attend, {cache[0], cache[1], tile.heads, tile.tokens}};
}

Kernel heads_kernel(const Assignment& assignment, BufferId heads) {
  return {Shader::heads,
          {static_cast<uint32_t>(assignment.capacity.cache_type),
           assignment.program->axis_of(heads).head_size}};
}

std::vector<Kernel> kernels_of(const Assignment& assignment) {
  KernelLister lister{assignment, *assignment.program, {{Shader::norm}, {Shader::copy}}};
  const Range operations = assignment.operations();
  for (uint32_t i = operations.begin; i < operations.end; ++i) {
    std::visit(lister, assignment.program->operations[i]);
  }
  return lister.kernels;
}

}  // namespace caravan::vulkan
