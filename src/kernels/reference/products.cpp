#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "kernels/reference/one_lane.h"
#include "kernels/reference/reference.h"
#include "kernels/vector/functions.h"

namespace caravan::reference {
namespace {

template <class Input>
void multiply(WeightType type, const TileProduct& product, size_t inputs_per_block) {
  const WeightTypeInfo& format = info(type);
  // Enough stored blocks at a time to make whole activation blocks.
  const uint32_t step_values = std::max(format.block_values, block_size);
  const uint32_t step_blocks = step_values / format.block_values;
  std::array<std::byte, max_block_values * sizeof(float)> stored{};
  const auto step = std::span(stored).first(size_t{step_blocks} * format.block_bytes);

  std::fill_n(product.out, product.tokens * block_size, 0.0F);
  for (uint32_t row = 0; row < block_size; ++row) {
    for (uint32_t column = 0; column < product.blocks * block_size; column += step_values) {
      for (uint32_t i = 0; i < step_blocks; ++i) {
        extract_block(type, product.tile, row, column / format.block_values + i,
                      &step[size_t{i} * format.block_bytes]);
      }
      for (size_t token = 0; token < product.tokens; ++token) {
        const size_t block = size_t{column / block_size} * product.input_stride + token;
        float& sum = product.out[token * block_size + row];
        sum = dot(type, step, static_cast<const Input*>(product.input) + block * inputs_per_block,
                  product.input_stride, sum);
      }
    }
  }
}

template <WeightType type>
void multiply_tile(const TileProduct& product) {
  if (product.quantized_input) return multiply<ActivationBlock>(type, product, 1);
  multiply<float>(type, product, block_size);
}

template <size_t... types>
constexpr auto list_products(std::index_sequence<types...> /*all*/) {
  return std::array{&multiply_tile<static_cast<WeightType>(types)>...};
}

ActivationBlock quantize_block(std::span<const float> values) {
  float largest = 0;
  for (const float value : values) {
    if (!std::isfinite(value)) return {.scale = std::numeric_limits<float>::quiet_NaN()};
    largest = std::max(largest, std::fabs(value));
  }
  if (largest < vanishing_activation) return {};

  ActivationBlock block{.scale = largest / 127};
  for (size_t i = 0; i < block_size; ++i) {
    block.codes[i] = static_cast<int8_t>(std::nearbyint(values[i] * (127 / largest)));
  }
  const int sum = std::accumulate(block.codes, block.codes + block_size, 0);
  block.scaled_sum = block.scale * static_cast<float>(sum);
  block.negated_sum = -sum;
  block.negated_first_sum = -std::accumulate(block.codes, block.codes + block_size / 2, 0);
  return block;
}

}  // namespace

float dot(WeightType type, std::span<const std::byte> row, const ActivationBlock* input,
          size_t stride, float sum) {
  const WeightTypeInfo& format = info(type);
  IntegerBlock weights;
  for (size_t column = 0; column < row.size() / format.block_bytes * format.block_values;
       column += format.group_values) {
    const size_t within = column % format.block_values;
    if (within == 0)
      format.unpack(&row[column / format.block_values * format.block_bytes], weights);
    const ActivationBlock& block = input[column / block_size * stride];
    const int8_t* codes = block.codes + column % block_size;
    const int8_t* end = codes + format.group_values;
    const size_t group = within / format.group_values;

    const int products = std::inner_product(codes, end, weights.codes + within, 0);
    sum = std::fma(static_cast<float>(products), weights.scales[group] * block.scale, sum);
    if (format.has_minimum) {
      const auto total = static_cast<float>(std::accumulate(codes, end, 0));
      sum = std::fma(-weights.minimums[group], block.scale * total, sum);
    }
  }
  return sum;
}

float dot(WeightType type, std::span<const std::byte> row, const float* input, size_t stride,
          float sum) {
  const WeightTypeInfo& format = info(type);
  std::array<float, max_block_values> weights{};
  for (size_t column = 0; !row.empty();) {
    const size_t count =
        std::min(weights.size(), row.size() / format.block_bytes * format.block_values);
    decode_weights(type, row.first(stored_bytes(type, count)), std::span(weights).first(count));
    for (size_t i = 0; i < count; ++i, ++column) {
      const float value = input[column / block_size * stride * block_size + column % block_size];
      sum = std::fma(weights[i], value, sum);
    }
    row = row.subspan(stored_bytes(type, count));
  }
  return sum;
}

void quantize(const float* values, ActivationBlock* out, size_t count) {
  for (size_t i = 0; i < count; ++i) out[i] = quantize_block({values + i * block_size, block_size});
}

constinit const KernelSet kernels = {
    .multiply = list_products(std::make_index_sequence<weight_type_count>()),
    .finish = vector::finish<OneLane>,
    .activate = vector::activate<OneLane>,
    .quantize = quantize,
    .store = store_in_page,
    .attend = attend,
};

}  // namespace caravan::reference
