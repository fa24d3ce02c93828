#pragma once

#include "kernels/vector/attention.h"
#include "kernels/vector/codebook_formats.h"
#include "kernels/vector/float_product.h"
#include "kernels/vector/k_formats.h"
#include "kernels/vector/probes.h"
#include "kernels/vector/quantize.h"
#include "kernels/vector/quantized_product.h"
#include "kernels/vector/simple_formats.h"

namespace caravan::vector {

template <class V, class... Formats>
constexpr auto product_table() {
  static_assert(3 + sizeof...(Formats) == weight_type_count);
  std::array<KernelSet::Multiply, weight_type_count> table{multiply_float<V, F32Elements<V>>,
                                                           multiply_float<V, F16Elements<V>>,
                                                           multiply_float<V, Bf16Elements<V>>};
  ((table[static_cast<size_t>(Formats::type)] = multiply_quantized<V, Formats>), ...);
  return table;
}

/// Every kernel, for one instruction set.
template <class V>
constexpr KernelSet kernel_table() {
  using enum WeightType;
  return {
      .multiply = product_table<V, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2K, Q3K, Q45K<q4_k, false>,
                                Q45K<q5_k, true>, Q6K, Iq4Nl, Iq4Xs, Mxfp4, Tq1_0, Tq2_0, Iq1S,
                                Iq1M, Iq2Xxs, Iq2Xs, Iq2S, Iq3Xxs, Iq3S, Q4WithZero<q4_z32, 32>,
                                Q4WithZero<q4_z128, 128>, Q4F32>(),
      .finish = finish<V>,
      .activate = activate<V>,
      .quantize = quantize<V>,
      .store = store_position<V>,
      .attend = attend<V>,
      .probes = {probe_reading<V>, probe_integer_products<V>, probe_float_products<V>},
  };
}

}  // namespace caravan::vector
