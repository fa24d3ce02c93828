#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/byte_source.h"
#include "quant/weight_type.h"

namespace caravan {

/// A matrix whose rows can be read by range. A row is one output; a vector is a single row.
/// Copies are cheap, and keep the file open.
struct Tensor {
  /// Fills `out` with whole rows, in `type`, from `first_row` on. Any number of threads may call it
  /// at once. It may allocate a few times the size of `out`, never the whole tensor.
  using Reader = std::function<void(uint64_t first_row, std::span<std::byte> out)>;

  WeightType type = WeightType::f32;
  uint32_t rows = 0;
  uint32_t columns = 0;   ///< Whole blocks of `type`.
  uint32_t matrices = 1;  ///< One per expert. Row r of matrix m is read as row m · rows + r.
  Reader read;

  uint64_t total_rows() const { return uint64_t{matrices} * rows; }
  uint64_t row_bytes() const { return stored_bytes(type, columns); }
  Bytes size() const { return {total_rows() * row_bytes()}; }

  /// Fills `out` with whole rows, decoded.
  void read_values(uint64_t first_row, std::span<float> out) const;
  /// Everything, decoded. For vectors and other small tensors.
  std::vector<float> values() const;
};

/// `shape`, with its rows lying end to end in `file`. Fails if the file is too short for them.
Tensor stored_tensor(Tensor shape, std::shared_ptr<const ByteSource> file, uint64_t offset);

/// An f32 vector held in memory.
Tensor vector_tensor(std::vector<float> values);

/// Says which row of a source matrix a row is taken from.
using RowMap = std::function<uint32_t(uint32_t row)>;

/// A view with `rows` rows in each matrix: one part of a fused tensor, or another order.
Tensor select_rows(Tensor source, uint32_t rows, RowMap source_row);

/// Undoes the order of Meta's Q and K matrices, in which rope pairs neighbours, so that it pairs a
/// head's two halves.
RowMap halves_from_neighbours(uint32_t head_size);

/// The same choice for a bias, which has one value for each of its matrix's rows.
Tensor select_values(Tensor source, uint32_t columns, RowMap source_column);

/// Joins the experts' matrices, which must be alike in type and shape, into one tensor.
Tensor stack_matrices(std::vector<Tensor> matrices);

/// A view in another type, which must have an encoder.
Tensor convert_tensor(Tensor source, WeightType type);

}  // namespace caravan
