#include "formats/transposed.h"

#include <gtest/gtest.h>

#include <numeric>

#include "support/expect_error.h"

namespace caravan {
namespace {

template <class Value>
void expect_transposition(WeightType type, uint32_t rows, uint32_t columns, uint32_t matrices) {
  std::vector<Value> stored(size_t{matrices} * rows * columns);
  std::iota(stored.begin(), stored.end(), 0);
  const std::string bytes(reinterpret_cast<const char*>(stored.data()),
                          stored.size() * sizeof(Value));
  const Tensor tensor =
      transposed_tensor({type, rows, columns, matrices}, memory_source("t", "abc" + bytes), 3);
  const uint32_t total = matrices * rows;
  for (const Range range : {Range{0, total}, Range{total - 1, total}, Range{rows / 2, total - 1}}) {
    std::vector<Value> expected;
    for (uint32_t row = range.begin; row < range.end; ++row) {
      for (uint32_t column = 0; column < columns; ++column) {
        expected.push_back(stored[(row / rows * columns + column) * rows + row % rows]);
      }
    }
    std::vector<Value> found(expected.size());
    tensor.read(range.begin, std::as_writable_bytes(std::span(found)));
    EXPECT_EQ(found, expected) << rows << " × " << columns << " from row " << range.begin;
  }
}

TEST(Transposed, ReadsAnyRowsOfShortAndLongColumns) {
  for (const uint32_t rows : {2, 37, 1500}) {
    for (const uint32_t columns : {1, 32, 43}) {
      expect_transposition<uint16_t>(WeightType::f16, rows, columns, 1);
      expect_transposition<uint32_t>(WeightType::f32, rows, columns, 3);
    }
  }
}

TEST(Transposed, RefusesAShortFile) {
  const auto file = memory_source("short", std::string(23, '\0'));
  EXPECT_TRUE(fails_with(
      [&] {
        transposed_tensor({WeightType::f32, 2, 3}, file, 0);
      },
      {"short is incomplete"}));
}

}  // namespace
}  // namespace caravan
