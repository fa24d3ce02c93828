#include "formats/tensor.h"

#include <algorithm>
#include <array>

#include "base/checked.h"
#include "base/error.h"

namespace caravan {
namespace {

// Room for a row or so on the stack: the embedding is read for each token, which must not allocate.
template <class Element>
class RowScratch {
 public:
  std::span<Element> take(size_t count) {
    if (count <= small_.size()) return std::span(small_).first(count);
    large_.resize(count);
    return large_;
  }

 private:
  std::array<Element, 65536 / sizeof(Element)> small_;
  std::vector<Element> large_;
};

}  // namespace

void Tensor::read_values(uint64_t first_row, std::span<float> out) const {
  RowScratch<std::byte> scratch;
  const auto stored = scratch.take(stored_bytes(type, out.size()));
  read(first_row, stored);
  decode_weights(type, stored, out);
}

std::vector<float> Tensor::values() const {
  std::vector<float> all(total_rows() * columns);
  read_values(0, all);
  return all;
}

Tensor stored_tensor(Tensor shape, std::shared_ptr<const ByteSource> file, uint64_t offset) {
  const uint64_t row_bytes = shape.row_bytes();
  file->require(offset, checked_multiply(shape.total_rows(), row_bytes, file->name()));
  shape.read = [file = std::move(file), offset, row_bytes](uint64_t row, std::span<std::byte> out) {
    file->read(offset + row * row_bytes, out);
  };
  return shape;
}

Tensor vector_tensor(std::vector<float> values) {
  const auto held = std::make_shared<const std::vector<float>>(std::move(values));
  return {.rows = 1,
          .columns = static_cast<uint32_t>(held->size()),
          .read = [held](uint64_t /*first_row*/, std::span<std::byte> out) {
            std::ranges::copy(std::as_bytes(std::span(*held)).first(out.size()), out.begin());
          }};
}

Tensor select_rows(Tensor source, uint32_t rows, RowMap source_row) {
  Tensor view{source.type, rows, source.columns, source.matrices};
  view.read = [source = std::move(source), rows, source_row = std::move(source_row)](
                  uint64_t first_row, std::span<std::byte> out) {
    const auto locate = [&](uint64_t row) {
      return row / rows * source.rows + source_row(static_cast<uint32_t>(row % rows));
    };
    const uint64_t row_bytes = source.row_bytes();
    const uint64_t count = out.size() / row_bytes;
    // Neighbouring rows go in one read.
    for (uint64_t done = 0; done < count;) {
      const uint64_t start = locate(first_row + done);
      uint64_t run = 1;
      while (done + run < count && locate(first_row + done + run) == start + run) ++run;
      source.read(start, out.subspan(done * row_bytes, run * row_bytes));
      done += run;
    }
  };
  return view;
}

RowMap halves_from_neighbours(uint32_t head_size) {
  return [head_size, half = head_size / 2](uint32_t row) {
    const uint32_t within = row % head_size;
    return row - within + (within < half ? 2 * within : 2 * (within - half) + 1);
  };
}

Tensor select_values(Tensor source, uint32_t columns, RowMap source_column) {
  Tensor view{WeightType::f32, source.rows, columns, source.matrices};
  view.read = [source = std::move(source), columns, source_column = std::move(source_column)](
                  uint64_t row, std::span<std::byte> out) {
    std::vector<float> whole(source.columns);
    std::vector<float> chosen(columns);
    for (; !out.empty(); out = out.subspan(columns * sizeof(float))) {
      source.read_values(row++, whole);
      for (uint32_t i = 0; i < columns; ++i) chosen[i] = whole.at(source_column(i));
      std::ranges::copy(std::as_bytes(std::span(chosen)), out.begin());
    }
  };
  return view;
}

Tensor stack_matrices(std::vector<Tensor> matrices) {
  const Tensor& first = matrices.at(0);
  Tensor stack{first.type, first.rows, first.columns, static_cast<uint32_t>(matrices.size())};
  for (const Tensor& matrix : matrices) {
    if (matrix.type != first.type || matrix.rows != first.rows || matrix.columns != first.columns) {
      fail("the experts of one layer differ: {} × {} in {}, and {} × {} in {}. Use another copy.",
           first.rows, first.columns, info(first.type).name, matrix.rows, matrix.columns,
           info(matrix.type).name);
    }
  }
  const auto parts = std::make_shared<const std::vector<Tensor>>(std::move(matrices));
  stack.read = [parts, rows = stack.rows, row_bytes = stack.row_bytes()](uint64_t row,
                                                                         std::span<std::byte> out) {
    while (!out.empty()) {
      const uint64_t count = std::min<uint64_t>(out.size() / row_bytes, rows - row % rows);
      parts->at(row / rows).read(row % rows, out.first(count * row_bytes));
      out = out.subspan(count * row_bytes);
      row += count;
    }
  };
  return stack;
}

Tensor convert_tensor(Tensor source, WeightType type) {
  if (source.type == type) return source;
  Tensor view{type, source.rows, source.columns, source.matrices};
  view.read = [source = std::move(source), type, row_bytes = view.row_bytes()](
                  uint64_t row, std::span<std::byte> out) {
    // Long reads, since a transposed source pays for each; then a row at a time, to stay in the
    // cache.
    const uint64_t count = out.size() / row_bytes;
    const uint64_t rows_per_read = std::max<uint64_t>(kibibytes(512).count / source.row_bytes(), 1);
    RowScratch<std::byte> stored_scratch;
    std::span<std::byte> stored;
    RowScratch<float> value_scratch;
    const auto values = value_scratch.take(source.columns);
    for (uint64_t i = 0; i < count; ++i) {
      if (stored.empty()) {
        stored = stored_scratch.take(std::min(rows_per_read, count - i) * source.row_bytes());
        source.read(row + i, stored);
      }
      decode_weights(source.type, stored.first(source.row_bytes()), values);
      stored = stored.subspan(source.row_bytes());
      encode_weights(type, values, out.subspan(i * row_bytes, row_bytes));
    }
  };
  return view;
}

}  // namespace caravan
