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
  uint32_t columns;   ///< 0 for a vector.
  uint32_t matrices;  ///< One for each expert.
  CARAVAN_FIELDS(name, type, axis, reach, columns, matrices)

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
  CARAVAN_FIELDS(axes, buffers, weights, windows, embedding, operations, logits)

  const Axis& operator[](AxisId id) const { return axes[static_cast<size_t>(id)]; }
  const Buffer& operator[](BufferId id) const { return buffers[static_cast<size_t>(id)]; }
  const Weight& operator[](WeightId id) const { return weights[static_cast<size_t>(id)]; }
  const Axis& axis_of(BufferId id) const { return (*this)[(*this)[id].axis]; }
};

/// For each buffer, the operations from its first use to its last.
std::vector<Range> buffer_lifetimes(const Program& program);

/// Puts a `KeepOutputs` after the last attention, which spares a prompt most of its last layer.
void drop_unwanted_tokens(Program& program);

}  // namespace caravan
