#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "program/layout.h"
#include "program/validate.h"

namespace caravan {
namespace {

template <class Item, class Id>
const Item& existing(const std::vector<Item>& items, Id id) {
  require_valid(static_cast<size_t>(id) < items.size(), "whatever is named exists");
  return items[static_cast<size_t>(id)];
}

void validate_axis(const Axis& axis, const Program& program) {
  require_valid(axis.length <= ProgramLimits::axis_length && axis.head_size <= max_head_size,
                "an axis is within its limits");
  if (axis.head_size != 0) {
    require_valid(axis.length > 0 && axis.length % axis.head_size == 0 &&
                      axis.heads() <= ProgramLimits::heads,
                  "an axis has whole heads, within their limit");
  }
  if (!axis.readers) return;
  const Axis& queries = existing(program.axes, *axis.readers);
  require_valid(&queries < &axis && !queries.readers && axis.head_size != 0 &&
                    queries.head_size == axis.head_size && queries.heads() % axis.heads() == 0,
                "KV heads are read by equal groups of query heads");
}

void validate_buffer(const Buffer& buffer, const Program& program) {
  // An axis may be empty, as a dense model's experts are.
  require_valid(existing(program.axes, buffer.axis).length > 0 || buffer.storage == Storage::rows,
                "a buffer has values");
  require_valid(buffer.storage <= Storage::routing && buffer.reach <= Reach::all &&
                    buffer.rows_per_token >= 1 &&
                    buffer.rows_per_token <= ProgramLimits::active_experts,
                "a buffer is of a known kind");
}

void validate_weight(const Weight& weight, const Program& program) {
  const Axis& rows = existing(program.axes, weight.axis);
  require_valid(static_cast<size_t>(weight.type) < weight_type_count &&
                    weight.reach <= Reach::all && weight.layer <= program.layer_count() &&
                    (!weight.is_vector() || weight.type == WeightType::f32),
                "a weight is of a known kind");
  require_valid(weight.columns % info(weight.type).block_values == 0, "a row is whole blocks");
  require_valid(
      weight.name.size() <= ProgramLimits::name_length &&
          weight.columns <= ProgramLimits::axis_length && weight.matrices >= 1 &&
          weight.matrices <= max_experts &&
          held_block_bytes(weight) * rows.blocks() * weight.matrices <= ProgramLimits::region.count,
      "a weight is within its limits");
}

void validate_boundaries(const Program& program) {
  require_valid(program.boundaries.size() >= 2, "a model has a layer");
  const Buffer& residual = existing(program.buffers, program.embedding.output);
  size_t earliest = 0;
  for (const Boundary& boundary : program.boundaries) {
    require_valid(boundary.operation >= earliest &&
                      boundary.operation < program.operations.size() &&
                      boundary.residual <= residual.reach,
                  "layers follow one another");
    earliest = size_t{boundary.operation} + 1;
  }
}

// What an operation takes for granted about one of its buffers.
struct Expected {
  std::optional<AxisId> axis;  // Any, if there is none.
  Reach reach = Reach::own;    // At least.
  uint32_t rows_per_token = 1;
};

// Walks the operations in order, with a rule for each kind.
class OperationRules {
 public:
  explicit OperationRules(const Program& program)
      : program_(program), multiplied_(program.weights.size()) {}

  void check_all() {
    for (uint32_t i = 0; i < program_.operations.size(); ++i) {
      const Operation& operation = program_.operations[i];
      if (layer_ < program_.layer_count() && i == program_.boundaries[layer_ + 1].operation) {
        ++layer_;
        routing_.reset();  // A stage may start here.
      }
      require_valid(
          (i < program_.prologue().end) == std::holds_alternative<RotaryAngles>(operation),
          "the prologue makes the angles, and nothing else");
      std::visit([this](const auto& kind) { this->check(kind); }, operation);
    }
    // The Layout has room only for matrices that a product names.
    for (size_t id = 0; id < multiplied_.size(); ++id) {
      require_valid(multiplied_[id] || program_.weights[id].is_vector(), "every matrix is used");
    }
    buffer(program_.embedding.output, {floats});
    buffer(program_.logits, {rows});
    buffer(program_.hidden.values, {floats});
    if (program_.hidden.factors) factors(*program_.hidden.factors);
  }

 private:
  using enum Storage;

  const Buffer& buffer(BufferId id, std::initializer_list<Storage> storages,
                       const Expected& expected = {}) const {
    const Buffer& found = existing(program_.buffers, id);
    require_valid(std::ranges::count(storages, found.storage) > 0 &&
                      found.axis == expected.axis.value_or(found.axis) &&
                      found.reach >= expected.reach &&
                      found.rows_per_token == expected.rows_per_token,
                  "an operation's buffers have its shape");
    return found;
  }

  uint32_t slots_of(BufferId id) const { return existing(program_.buffers, id).rows_per_token; }

  void factors(BufferId id, uint32_t slots = 1) const {
    buffer(id, {scalars}, {{}, Reach::all, slots});
  }

  const Weight& weight(WeightId id) const {
    const Weight& found = existing(program_.weights, id);
    require_valid(found.layer == layer_, "a layer uses its own weights");
    return found;
  }

  void vector(WeightId id, AxisId axis, Reach reach, uint32_t matrices = 1) const {
    const Weight& found = weight(id);
    require_valid(found.is_vector() && found.axis == axis && found.reach >= reach &&
                      found.matrices == matrices,
                  "an operation's vectors have its shape");
  }

  void whole_vector(WeightId id, uint32_t length) const {
    const AxisId axis = weight(id).axis;
    vector(id, axis, Reach::all);
    require_valid(program_[axis].length == length, "an operation's vectors have its length");
  }

  const Axis& heads(BufferId id) const {
    const Axis& axis = program_[buffer(id, {rows}).axis];
    require_valid(axis.head_size != 0, "heads have a size");
    return axis;
  }

  // A routing holds indexes, so it must be fresh: other buffers use its memory at other times.
  const Buffer& routed(BufferId id) const {
    require_valid(id == routing_, "a routing is made before it is used");
    return program_[id];
  }

  const Weight& linear(const Linear& product, uint32_t matrices, uint32_t slots) {
    const Weight& matrix = weight(product.matrix);
    const Buffer& input = buffer(product.input, {floats, quantized}, {{}, Reach::all, slots});
    require_valid(matrix.columns == program_[input.axis].length && matrix.matrices == matrices &&
                      (input.storage == floats || info(matrix.type).quantized()),
                  "a matrix suits its input");
    require_valid(!multiplied_[static_cast<size_t>(product.matrix)], "a matrix is used once");
    multiplied_[static_cast<size_t>(product.matrix)] = true;
    if (product.bias) vector(*product.bias, matrix.axis, matrix.reach, matrices);
    return matrix;
  }

  void check(const Project& op) {
    const uint32_t slots = op.routing ? routed(*op.routing).rows_per_token : 1;
    const uint32_t matrices = op.routing ? program_.axis_of(*op.routing).length : 1;
    const Weight& matrix = linear(op.linear, matrices, slots);
    if (op.up) {
      const Weight& up = linear(*op.up, matrices, slots);
      require_valid(up.axis == matrix.axis && up.reach == matrix.reach, "gate and up are alike");
    }
    if (op.factors) factors(*op.factors, slots);
    const Buffer& output = buffer(op.output, {floats, rows, quantized},
                                  {matrix.axis, matrix.reach, op.accumulate ? 1 : slots});
    require_valid(op.activation <= Activation::clamped_swiglu &&
                      (op.up || op.activation != Activation::clamped_swiglu) &&
                      !(op.accumulate && output.storage == quantized),
                  "a product can be finished");
  }

  void check(const Weigh& op) const {
    const AxisId axis = buffer(op.input, {floats}, {{}, op.reach}).axis;
    vector(op.weights, axis, op.reach);
    buffer(op.output, {floats}, {axis, op.reach});
    buffer(op.squares, {scalars}, {axis, op.reach});
  }

  void check(const InverseRms& op) const {
    factors(op.squares);
    factors(op.output);
  }

  void check(const AddScaled& op) const {
    const Buffer& input = buffer(op.input, {floats});
    factors(op.factors);
    buffer(op.output, {floats}, {input.axis, input.reach});
  }

  // A thread's work area holds a row of the residual's width.
  void check(const LayerNorm& op) const {
    const AxisId width = program_[program_.embedding.output].axis;
    for (const BufferId id : {op.input, op.output}) buffer(id, {floats}, {width, Reach::all});
    for (const WeightId id : {op.weights, op.bias}) vector(id, width, Reach::all);
  }

  void check(const Quantize& op) const {
    const Buffer& input = buffer(op.input, {floats}, {{}, op.reach, slots_of(op.input)});
    buffer(op.output, {quantized}, {input.axis, op.reach, input.rows_per_token});
  }

  // The order's values are weights, which the Backend holds within the axis.
  void check(const Reorder& op) const {
    const Buffer& input = buffer(op.input, {floats}, {{}, Reach::all, slots_of(op.input)});
    vector(op.order, input.axis, Reach::all);
    buffer(op.output, {floats}, {input.axis, Reach::all, input.rows_per_token});
  }

  void check(const Gather& op) const {
    require_valid(op.buffers.size() == 1 || op.buffers.size() == 2,
                  "an exchange has one buffer or two");
    const AxisId axis = existing(program_.buffers, op.buffers[0]).axis;
    for (const BufferId id : op.buffers)
      buffer(id, {floats, quantized, scalars}, {axis, Reach::all, slots_of(id)});
  }

  void check(const NormalizeHeads& op) const {
    whole_vector(op.weights, heads(op.heads).head_size);
  }

  void check(const RotaryAngles& op) const {
    const Axis& angles = program_[buffer(op.output, {rows}, {{}, Reach::all}).axis];
    const auto turns_slowly = [](float frequency) { return std::fabs(frequency) <= 64; };
    require_valid(angles.length == 2 * op.frequencies.size() &&
                      std::ranges::all_of(op.frequencies, turns_slowly),
                  "each pair of angles has a sound frequency");
  }

  void check(const Rotate& op) const {
    const Axis& angles = program_[buffer(op.angles, {rows}, {{}, Reach::all}).axis];
    require_valid(angles.length <= heads(op.heads).head_size, "a rotation stays within a head");
  }

  void check(const Attend& op) const {
    const uint32_t head_count = heads(op.queries).heads();
    const AxisId queries = program_[op.queries].axis;
    require_valid(heads(op.keys).readers == queries, "queries read their own keys");
    buffer(op.values, {rows}, {program_[op.keys].axis});
    buffer(op.output, {floats}, {queries});
    existing(program_.windows, op.page_pool);
    if (op.sinks) whole_vector(*op.sinks, head_count);
    require_valid(!outputs_only_, "attention sees all tokens");
  }

  void check(const Route& op) {
    const AxisId experts = buffer(op.scores, {rows}, {{}, Reach::all}).axis;
    const uint32_t active = slots_of(op.output);
    buffer(op.output, {routing}, {experts, Reach::all, active});
    require_valid(active <= program_[experts].length && program_[experts].length <= max_experts,
                  "there are enough experts, within their limit");
    routing_ = op.output;
  }

  void check(const Dispatch& op) const {
    const Buffer& input = buffer(op.input, {floats, quantized, scalars}, {{}, Reach::all});
    buffer(op.output, {input.storage}, {input.axis, Reach::all, routed(op.routing).rows_per_token});
  }

  void check(const KeepOutputs& op) {
    require_valid(!outputs_only_, "tokens are dropped once");
    for (const BufferId id : op.buffers) buffer(id, {floats, quantized, scalars, rows});
    outputs_only_ = true;
    routing_.reset();
  }

  const Program& program_;
  std::vector<bool> multiplied_;
  uint32_t layer_ = 0;
  std::optional<BufferId> routing_;
  bool outputs_only_ = false;
};

}  // namespace

void validate_program(const Program& program) {
  require_valid(program.axes.size() <= ProgramLimits::axes &&
                    program.windows.size() <= ProgramLimits::windows &&
                    std::max({program.buffers.size(), program.weights.size(),
                              program.operations.size()}) <= ProgramLimits::list_length,
                "a program is within its limits");
  for (const Axis& axis : program.axes) validate_axis(axis, program);
  for (const Buffer& buffer : program.buffers) validate_buffer(buffer, program);
  validate_boundaries(program);
  for (const Weight& weight : program.weights) validate_weight(weight, program);
  OperationRules(program).check_all();
}

}  // namespace caravan
