#include <algorithm>

#include "backend/vulkan/encoder.h"
#include "backend/vulkan/kernels.h"

namespace caravan::vulkan {
namespace {

// Enough to fill a large GPU. Dividing the positions further would only lengthen the merge.
constexpr uint32_t wanted_workgroups = 512;

// What one dispatch does to some heads, in this order.
struct HeadChanges {
  BufferId heads;
  const NormalizeHeads* norm = nullptr;
  const Rotate* rotation = nullptr;

  bool take_on(const Operation& operation) {
    if (const auto* next = std::get_if<NormalizeHeads>(&operation)) {
      if (next->heads != heads || norm != nullptr || rotation != nullptr) return false;
      norm = next;
      return true;
    }
    const auto* next = std::get_if<Rotate>(&operation);
    if (next == nullptr || next->heads != heads || rotation != nullptr) return false;
    rotation = next;
    return true;
  }

  Placed angles(const Encoder& encoder) const {
    return rotation == nullptr ? Placed{} : encoder.place(rotation->angles);
  }

  HeadsParameters parameters(const Encoder& encoder, Range range) const {
    return {
        .tasks = range.size() * encoder.machine.tokens,
        .first_head = range.begin,
        .heads = range.size(),
        .source = encoder.place(heads).view,
        .weights = norm == nullptr ? absent : encoder.vector(norm->weights),
        .epsilon = norm == nullptr ? 0 : norm->epsilon,
        .angles = angles(encoder).view,
        .pairs = rotation == nullptr ? 0 : encoder.program.axis_of(rotation->angles).length / 2};
  }

  void apply_in_place(Encoder& encoder) const {
    if (norm == nullptr && rotation == nullptr) return;
    const Assignment& assignment = encoder.machine.assignment;
    encoder.recorder.access({angles(encoder).extent}, {encoder.place(heads).extent});
    encoder.recorder.dispatch(heads_kernel(assignment, heads),
                              parameters(encoder, assignment.heads(encoder.program[heads].axis)));
  }
};

class AttentionRun {
 public:
  // The Attend is the encoder's `through`.
  AttentionRun(const Attend& operation, Encoder& encoder)
      : operation_(operation),
        encoder_(encoder),
        assignment_(encoder.machine.assignment),
        axis_(encoder.program.axis_of(operation.queries)),
        heads_(assignment_.heads(encoder.program[operation.queries].axis)),
        slabs_(encoder.layout.slabs[encoder.through]),
        window_(encoder.program.windows[operation.page_pool]),
        tokens_(encoder.machine.tokens),
        tile_(attention_tile(encoder.program, operation, encoder.shape.decoding)) {}

  void record(const HeadChanges& queries, const HeadChanges& keys) {
    if (heads_.empty()) return;
    queries.apply_in_place(encoder_);
    store(keys);
    if (operation_.outputs_only && encoder_.machine.step.outputs.empty()) return;

    const uint32_t kv_heads = slabs_.back().items.end - slabs_.front().items.begin;
    const uint32_t parts = std::min({std::max(DeviceLayout::attention_parts / tokens_, 1U),
                                     ceil_div(most_positions(), threads),
                                     ceil_div(wanted_workgroups, tasks_for(kv_heads))});
    const uint64_t spill = encoder_.layout.spill_offset;
    const Extent partials{
        spill, spill + sizeof(float) * tokens_ * parts * heads_.size() * (axis_.head_size + 4)};
    attend(parts, partials);
    if (parts > 1) merge(parts, partials);
  }

 private:
  uint32_t most_positions() const {
    return std::min(encoder_.shape.positions, window_ == 0 ? UINT32_MAX : window_ + tokens_);
  }

  uint32_t tasks_for(uint32_t kv_heads) const {
    return kv_heads * ceil_div(tile_.group, tile_.heads) * ceil_div(tokens_, tile_.tokens);
  }

  CachePlace cache_in(const Slab& slab) const {
    const Capacity& capacity = assignment_.capacity;
    const uint32_t page = words(CacheShape{capacity.cache_type, axis_.head_size}.page_bytes());
    const uint32_t head = page * capacity.pool_pages(window_);
    return {words(slab.offset) - slab.items.begin * head, head, page, operation_.page_pool,
            words(encoder_.tables.begin + encoder_.layout.tables.tokens)};
  }

  void store(const HeadChanges& keys) {
    const Placed values = encoder_.place(operation_.values);
    encoder_.recorder.access({encoder_.place(keys.heads).extent, keys.angles(encoder_).extent,
                              values.extent, encoder_.tables},
                             {cache_extent});
    for (const Slab& slab : slabs_) {
      HeadsParameters parameters = keys.parameters(encoder_, slab.items);
      parameters.values = values.view;
      parameters.cache = cache_in(slab);
      encoder_.recorder.dispatch(heads_kernel(assignment_, keys.heads), parameters, slab.buffer);
    }
  }

  void attend(uint32_t parts, Extent partials) {
    const Placed queries = encoder_.place(operation_.queries);
    const Placed output = encoder_.place(operation_.output);
    encoder_.recorder.access({queries.extent, cache_extent, encoder_.tables},
                             {parts == 1 ? output.extent : partials});
    const uint64_t kv_head_products =
        uint64_t{2} * tokens_ * most_positions() * tile_.group * axis_.head_size;
    for (const Slab& slab : slabs_) {
      encoder_.recorder.dispatch_heavy(
          attention_kernel(assignment_, operation_, encoder_.shape.decoding),
          AttendParameters{.tasks = tasks_for(slab.items.size()) * parts,
                           .tokens = tokens_,
                           .first_head = heads_.begin,
                           .end_head = heads_.end,
                           .first_kv_head = slab.items.begin,
                           .kv_heads = slab.items.size(),
                           .group = tile_.group,
                           .parts = parts,
                           .window = window_,
                           .scale = operation_.scale,
                           .soft_cap = operation_.soft_cap,
                           .sinks = encoder_.vector(operation_.sinks),
                           .outputs_only = operation_.outputs_only,
                           .padding = own_blocks().end * block_size - heads_.end * axis_.head_size,
                           .queries = queries.view,
                           .result = output.view,
                           .partials = words(partials.begin),
                           .cache = cache_in(slab)},
          slab.buffer, slab.items.size() * kv_head_products);
    }
  }

  void merge(uint32_t parts, Extent partials) {
    const Range blocks = own_blocks();
    const auto* next = encoder_.next<Quantize>();
    Placed quantized;
    if (next != nullptr && next->input == operation_.output &&
        assignment_.blocks(encoder_.program[next->input].axis, next->reach) == blocks) {
      quantized = encoder_.place(next->output);
      encoder_.through = encoder_.next_index();
    }
    const Placed output = encoder_.place(operation_.output);
    encoder_.recorder.access({partials}, {output.extent, quantized.extent});
    encoder_.recorder.dispatch(
        {Shader::merge},
        MergeParameters{.tasks = tokens_ * ceil_div(blocks.size() * block_size, threads),
                        .tokens = tokens_,
                        .first_block = blocks.begin,
                        .end_block = blocks.end,
                        .first_head = heads_.begin,
                        .end_head = heads_.end,
                        .head_size = axis_.head_size,
                        .parts = parts,
                        .partials = words(partials.begin),
                        .floats = output.view,
                        .quantized = quantized.view});
  }

  Range own_blocks() const {
    return assignment_.blocks(encoder_.program[operation_.output].axis, Reach::own);
  }

  const Attend& operation_;
  Encoder& encoder_;
  const Assignment& assignment_;
  const Axis& axis_;
  Range heads_;
  const std::vector<Slab>& slabs_;
  uint32_t window_;
  uint32_t tokens_;
  AttentionTile tile_;
};

// Takes all the operations from here to an Attend, if they only prepare its queries and keys.
void prepare_heads(HeadChanges alone, Encoder& encoder) {
  const std::vector<Operation>& operations = encoder.program.operations;
  const size_t last = encoder.machine.assignment.operations().end - 1;
  size_t end = encoder.through;
  while (end < last && (std::holds_alternative<NormalizeHeads>(operations[end]) ||
                        std::holds_alternative<Rotate>(operations[end]))) {
    ++end;
  }
  const auto* attend = std::get_if<Attend>(&operations[end]);
  if (attend == nullptr) return alone.apply_in_place(encoder);
  HeadChanges queries{attend->queries};
  HeadChanges keys{attend->keys};
  for (size_t i = encoder.through; i < end; ++i) {
    if (!queries.take_on(operations[i]) && !keys.take_on(operations[i])) {
      return alone.apply_in_place(encoder);
    }
  }
  encoder.through = end;
  AttentionRun(*attend, encoder).record(queries, keys);
}

}  // namespace

cpu::Work work_of(const Attend& operation, const cpu::Machine& machine, bool decoding) {
  const Program& program = machine.program;
  const AttentionTile tile = attention_tile(program, operation, decoding);
  const CacheShape shape{machine.assignment.capacity.cache_type,
                         program.axis_of(operation.keys).head_size};
  const uint32_t window = program.windows[operation.page_pool];
  uint64_t seen = 0;
  for (const TokenRun& run : machine.step.runs) {
    const uint32_t middle = run.first_position + (run.count + 1) / 2;
    seen += uint64_t{window == 0 ? middle : std::min(middle, window)} *
            (operation.outputs_only ? 1 : run.count);
  }
  const auto heads = [&](BufferId id) { return machine.assignment.heads(program[id].axis).size(); };
  return {seen * heads(operation.keys) * ceil_div(tile.group, tile.heads) * shape.page_bytes() /
              page_positions / tile.tokens,
          2 * seen * heads(operation.queries) * shape.head_size};
}

void encode(const NormalizeHeads& operation, Encoder& encoder) {
  prepare_heads({.heads = operation.heads, .norm = &operation}, encoder);
}

void encode(const Rotate& operation, Encoder& encoder) {
  prepare_heads({.heads = operation.heads, .rotation = &operation}, encoder);
}

void encode(const Attend& operation, Encoder& encoder) {
  AttentionRun(operation, encoder).record({operation.queries}, {operation.keys});
}

}  // namespace caravan::vulkan
