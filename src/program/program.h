#pragma once

#include <string>
#include <vector>

#include "base/checked.h"
#include "program/operations.h"

namespace caravan {

/// A dimension that nodes may share, in blocks of 32 values.
struct Axis {
  std::string name;
  uint32_t length;
  uint32_t head_size = 0;  ///< If it is a row of heads, which no share may cut.
  /// For KV heads: the query heads that read them. A node holds what its query heads need.
  std::optional<AxisId> readers;
  CARAVAN_FIELDS(name, length, head_size, readers)

  uint32_t blocks() const { return ceil_div(length, block_size); }
  uint32_t heads() const { return length / head_size; }
};

/// How a buffer's values lie. All but `rows` and `routing` keep each block's rows together, so a
/// node's share is one run of bytes.
enum class Storage : uint8_t {
  floats,     ///< 32 floats for each block and row
  quantized,  ///< an `ActivationBlock` for each
  scalars,    ///< one float for each
  rows,       ///< floats, row after row, for what is never gathered
  routing,    ///< the slots of each expert
};

struct Buffer {
  std::string name;
  AxisId axis;
  Storage storage;
  Reach reach;
  uint32_t rows_per_token = 1;  ///< The number of active experts, if it has a row for each slot.
  CARAVAN_FIELDS(name, axis, storage, reach, rows_per_token)
};

/// A matrix with a row for each value of its axis, or a vector of floats along it.
struct Weight {
  std::string name;  ///< Of its tensor in the Checkpoint.
  WeightType type;
  AxisId axis;
  Reach reach;
  uint32_t columns;    ///< 0 for a vector.
  uint32_t matrices;   ///< One for each expert.
  uint32_t layer = 0;  ///< `Program::layer_count` for the last norm and the output matrix.
  CARAVAN_FIELDS(name, type, axis, reach, columns, matrices, layer)

  bool is_vector() const { return columns == 0; }
};

/// How tokens become the first buffer. The coordinator does this from the file, so no node holds
/// the tables.
struct Embedding {
  std::string tokens;
  float scale = 1;
  std::string positions;  ///< A table whose rows are added; empty for none.
  BufferId output;
  CARAVAN_FIELDS(tokens, scale, positions, output)
};

/// Where a layer starts, or the last norm. Only the residual, which is the embedding's buffer, and
/// the results of the prologue live across it, so a pipeline may be cut here.
struct Boundary {
  uint32_t operation;
  Reach residual;  ///< How much of it each node must have by then.
  CARAVAN_FIELDS(operation, residual)
};

/// The last norm's output.
struct HiddenState {
  BufferId values;
  std::optional<BufferId> factors;  ///< Still to be multiplied.
  CARAVAN_FIELDS(values, factors)
};

/// A model as a flat list of operations. It knows nothing of nodes, threads or devices.
struct Program {
  std::vector<Axis> axes;
  std::vector<Buffer> buffers;
  std::vector<Weight> weights;
  /// How far back attention sees, 0 being all the way. Layers with one window share one page table.
  std::vector<uint32_t> windows;
  Embedding embedding;
  std::vector<Operation> operations;
  BufferId logits;
  std::vector<Boundary> boundaries;  ///< One for each layer, and one for the last norm.
  HiddenState hidden;
  CARAVAN_FIELDS(axes, buffers, weights, windows, embedding, operations, logits, boundaries, hidden)

  uint32_t layer_count() const { return boundaries.size() - 1; }
  /// The operations before the first layer, which every stage with layers runs for itself.
  Range prologue() const { return {0, boundaries.front().operation}; }

  const Axis& operator[](AxisId id) const { return axes[static_cast<size_t>(id)]; }
  const Buffer& operator[](BufferId id) const { return buffers[static_cast<size_t>(id)]; }
  const Weight& operator[](WeightId id) const { return weights[static_cast<size_t>(id)]; }
  const Axis& axis_of(BufferId id) const { return (*this)[(*this)[id].axis]; }
};

/// For each buffer, the operations from its first use to its last.
std::vector<Range> buffer_lifetimes(const Program& program);
/// The same where only the prologue and these operations run. Other buffers' are empty.
std::vector<Range> buffer_lifetimes(const Program& program, Range operations);

/// The index of the `KeepOutputs`, or the number of operations if there is none.
uint32_t keep_outputs_at(const Program& program);

/// The fewest tokens that are worth a pass over the weights of their own: with fewer, reading the
/// weights takes longer than multiplying. More for experts, each of which meets only some tokens.
uint32_t least_micro_batch(const Program& program);

/// The new operation lies before any boundary at its place.
void insert_operation(Program& program, uint32_t place, Operation operation);

/// Puts a `KeepOutputs` after the last attention, which spares a prompt most of its last layer.
void drop_unwanted_tokens(Program& program);

}  // namespace caravan
