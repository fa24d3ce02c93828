#include "formats/transposed.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/checked.h"

namespace caravan {
namespace {

/// Columns that are turned at once: together they fill a cache line of each output row.
constexpr uint64_t band_columns = 32;
/// Reading through a gap this small costs less than another system call.
constexpr uint64_t max_read_through_bytes = 2048;

template <size_t ValueBytes>
void read_transposed(const ByteSource& file, uint64_t offset, uint64_t column_bytes,
                     uint64_t columns, std::span<std::byte> out) {
  const uint64_t rows = out.size() / (columns * ValueBytes);
  const uint64_t piece_bytes = rows * ValueBytes;
  const bool read_through = column_bytes - piece_bytes <= max_read_through_bytes;
  const uint64_t stride = read_through ? column_bytes : piece_bytes;
  std::vector<std::byte> buffer(std::min(band_columns, columns) * stride);
  const std::span band(buffer);

  for (uint64_t first = 0; first < columns; first += band_columns) {
    const uint64_t count = std::min(band_columns, columns - first);
    const uint64_t start = offset + first * column_bytes;
    if (read_through) {
      file.read(start, band.first((count - 1) * stride + piece_bytes));
    } else {
      file.read_strided(start, column_bytes, piece_bytes, band.first(count * piece_bytes));
    }
    for (uint64_t row = 0; row < rows; ++row) {
      std::byte* target = &out[(row * columns + first) * ValueBytes];
      const std::byte* source = &band[row * ValueBytes];
      for (uint64_t i = 0; i < count; ++i) {
        std::memcpy(target + i * ValueBytes, source + i * stride, ValueBytes);
      }
    }
  }
}

}  // namespace

Tensor transposed_tensor(Tensor shape, std::shared_ptr<const ByteSource> file, uint64_t offset) {
  ensure(!info(shape.type).quantized(), "only floats are stored transposed");
  file->require(offset, checked_multiply(shape.total_rows(), shape.row_bytes(), file->name()));
  Tensor view = shape;
  view.read = [shape = std::move(shape), file = std::move(file), offset](uint64_t row,
                                                                         std::span<std::byte> out) {
    const uint64_t value_bytes = stored_bytes(shape.type, 1);
    const uint64_t row_bytes = shape.row_bytes();
    const auto read = value_bytes == 2 ? read_transposed<2> : read_transposed<4>;
    while (!out.empty()) {
      const uint64_t within = row % shape.rows;
      const uint64_t count = std::min<uint64_t>(out.size() / row_bytes, shape.rows - within);
      read(*file, offset + (row - within) * row_bytes + within * value_bytes,
           shape.rows * value_bytes, shape.columns, out.first(count * row_bytes));
      out = out.subspan(count * row_bytes);
      row += count;
    }
  };
  return view;
}

}  // namespace caravan
