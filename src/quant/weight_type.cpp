#include "quant/weight_type.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"
#include "quant/block_fields.h"
#include "quant/encode.h"
#include "quant/unpack.h"

namespace caravan {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are read as they lie in files");

void encode_f32(const float* value, std::byte* block) { store_field(*value, block); }
void encode_f16(const float* value, std::byte* block) { store_f16(*value, block); }
void encode_bf16(const float* value, std::byte* block) { store_field(f32_to_bf16(*value), block); }

// clang-format off
constexpr std::array<WeightTypeInfo, weight_type_count> type_table = {{
    // type               name       id  values bytes group minimum
    {WeightType::f32,     "F32",     0,  1,     4,    0,    false, nullptr,        encode_f32},
    {WeightType::f16,     "F16",     1,  1,     2,    0,    false, nullptr,        encode_f16},
    {WeightType::bf16,    "BF16",    30, 1,     2,    0,    false, nullptr,        encode_bf16},
    {WeightType::q4_0,    "Q4_0",    2,  32,    18,   32,   false, unpack_q4_0,    encode_q4_0},
    {WeightType::q4_1,    "Q4_1",    3,  32,    20,   32,   true,  unpack_q4_1,    encode_q4_1},
    {WeightType::q5_0,    "Q5_0",    6,  32,    22,   32,   false, unpack_q5_0,    encode_q5_0},
    {WeightType::q5_1,    "Q5_1",    7,  32,    24,   32,   true,  unpack_q5_1,    encode_q5_1},
    {WeightType::q8_0,    "Q8_0",    8,  32,    34,   32,   false, unpack_q8_0,    encode_q8_0},
    {WeightType::q2_k,    "Q2_K",    10, 256,   84,   16,   true,  unpack_q2_k,    nullptr},
    {WeightType::q3_k,    "Q3_K",    11, 256,   110,  16,   false, unpack_q3_k,    nullptr},
    {WeightType::q4_k,    "Q4_K",    12, 256,   144,  32,   true,  unpack_q4_k,    encode_q4_k},
    {WeightType::q5_k,    "Q5_K",    13, 256,   176,  32,   true,  unpack_q5_k,    encode_q5_k},
    {WeightType::q6_k,    "Q6_K",    14, 256,   210,  16,   false, unpack_q6_k,    encode_q6_k},
    {WeightType::iq4_nl,  "IQ4_NL",  20, 32,    18,   32,   false, unpack_iq4_nl,  nullptr},
    {WeightType::iq4_xs,  "IQ4_XS",  23, 256,   136,  32,   false, unpack_iq4_xs,  nullptr},
    {WeightType::mxfp4,   "MXFP4",   39, 32,    17,   32,   false, unpack_mxfp4,   nullptr},
    {WeightType::tq1_0,   "TQ1_0",   34, 256,   54,   32,   false, unpack_tq1_0,   nullptr},
    {WeightType::tq2_0,   "TQ2_0",   35, 256,   66,   32,   false, unpack_tq2_0,   nullptr},
    {WeightType::iq1_s,   "IQ1_S",   19, 256,   50,   32,   false, unpack_iq1_s,   nullptr},
    {WeightType::iq1_m,   "IQ1_M",   29, 256,   56,   16,   false, unpack_iq1_m,   nullptr},
    {WeightType::iq2_xxs, "IQ2_XXS", 16, 256,   66,   32,   false, unpack_iq2_xxs, nullptr},
    {WeightType::iq2_xs,  "IQ2_XS",  17, 256,   74,   16,   false, unpack_iq2_xs,  nullptr},
    {WeightType::iq2_s,   "IQ2_S",   22, 256,   82,   16,   false, unpack_iq2_s,   nullptr},
    {WeightType::iq3_xxs, "IQ3_XXS", 18, 256,   98,   32,   false, unpack_iq3_xxs, nullptr},
    {WeightType::iq3_s,   "IQ3_S",   21, 256,   110,  32,   false, unpack_iq3_s,   nullptr},
    {WeightType::q4_z32,  "Q4_Z32",  {}, 32,    20,   32,   true,  unpack_q4_z32,  nullptr},
    {WeightType::q4_z128, "Q4_Z128", {}, 128,   68,   32,   true,  unpack_q4_z128, nullptr},
    {WeightType::q4_f32,  "Q4_F32",  {}, 32,    20,   32,   false, unpack_q4_f32,  nullptr},
}};
// clang-format on

void ensure_whole_blocks(WeightType type, size_t values, size_t bytes) {
  ensure(values % info(type).block_values == 0 && stored_bytes(type, values) == bytes,
         "weights are converted in whole blocks");
}

template <float (*widen)(uint16_t)>
void decode_halves(const std::byte* stored, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = widen(load_field<uint16_t>(stored + 2 * i));
}

void decode_blocks(const WeightTypeInfo& type, const std::byte* stored, std::span<float> values) {
  IntegerBlock block{};
  for (size_t first = 0; first < values.size(); first += type.block_values) {
    type.unpack(stored, block);
    stored += type.block_bytes;
    for (size_t group = 0, i = 0; i < type.block_values; ++group) {
      for (const size_t end = i + type.group_values; i < end; ++i) {
        values[first + i] =
            block.scales[group] * static_cast<float>(block.codes[i]) - block.minimums[group];
      }
    }
  }
}

}  // namespace

std::span<const WeightTypeInfo> weight_types() { return type_table; }

void decode_weights(WeightType type, std::span<const std::byte> stored, std::span<float> values) {
  ensure_whole_blocks(type, values.size(), stored.size());
  if (type == WeightType::f32) {
    std::ranges::copy(stored, std::as_writable_bytes(values).begin());
  } else if (type == WeightType::f16) {
    decode_halves<f16_to_f32>(stored.data(), values);
  } else if (type == WeightType::bf16) {
    decode_halves<bf16_to_f32>(stored.data(), values);
  } else {
    decode_blocks(info(type), stored.data(), values);
  }
}

void encode_weights(WeightType type, std::span<const float> values, std::span<std::byte> stored) {
  const WeightTypeInfo& row = info(type);
  ensure(row.encode != nullptr, "weights are encoded only in types that have an encoder");
  ensure_whole_blocks(type, values.size(), stored.size());
  for (size_t block = 0; block < values.size() / row.block_values; ++block) {
    row.encode(&values[block * row.block_values], &stored[block * row.block_bytes]);
  }
}

}  // namespace caravan
