#include "formats/mlc/weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "formats/four_bit.h"
#include "formats/hf/stored_tensors.h"
#include "formats/transposed.h"

namespace caravan::mlc {
namespace {

using Matrices = Quantization::Matrices;

constexpr Quantization quantizations[] = {
    {"q4f16_0", Matrices::packed_transposed},
    {"q4f16_1", Matrices::packed},
    {"q4f16_2", Matrices::packed},
    {"q4f32_0", Matrices::packed_transposed},
    {"q4f32_1", Matrices::packed},
    {"q4bf16_0", Matrices::packed_transposed},
    {"q4bf16_1", Matrices::packed},
    {"q0f16", Matrices::plain},
    {"q0bf16", Matrices::plain},
    {"q0f32", Matrices::plain},
};

constexpr uint32_t mlc_zero_point = 7;
constexpr uint32_t max_scale_side = 1 << 21;

/// The lower (0) or upper (1) half of each of `words`, which is a bf16.
Tensor half_of_words(const Tensor& words, uint32_t half) {
  Tensor view{WeightType::bf16, words.rows, words.columns};
  view.read = [words, half](uint64_t row, std::span<std::byte> out) {
    std::vector<std::byte> pairs(2 * out.size());
    words.read(row, pairs);
    for (size_t at = 0; at < out.size(); at += 2) {
      std::copy_n(&pairs[2 * (at + half)], 2, &out[at]);
    }
  };
  return view;
}

Tensor packed_matrix(const std::string& stem, const RawTensor& codes, const RawTensor& scales,
                     bool transposed) {
  const auto fits = [](uint64_t side) { return side >= 1 && side <= max_scale_side; };
  if (scales.shape.size() != 2 || !std::ranges::all_of(scales.shape, fits)) {
    refuse_stored(stem + "q_scale", scales, "a matrix");
  }
  const size_t input_axis = transposed ? 0 : 1;
  std::vector<uint64_t> shape = scales.shape;
  shape[input_axis] *= codes_per_block / codes_per_word;
  if (codes.dtype != "U32" || codes.shape != shape) {
    refuse_stored(stem + "q_weight", codes,
                  fmt::format("{} to suit its scales", describe({"U32", shape})));
  }

  const auto view = [&](const RawTensor& raw, WeightType type) {
    const Tensor sides{type, static_cast<uint32_t>(raw.shape[1 - input_axis]),
                       static_cast<uint32_t>(raw.shape[input_axis])};
    return (transposed ? transposed_tensor : stored_tensor)(sides, raw.file, raw.offset);
  };
  FourBitMatrix matrix{word_rows(view(codes, WeightType::f32))};
  matrix.block_groups.resize(scales.shape[input_axis]);
  std::iota(matrix.block_groups.begin(), matrix.block_groups.end(), 0);
  if (scales.dtype == "U32") {  // In 2023 the q4f32 kinds had a minimum beside each scale.
    const Tensor pairs = view(scales, WeightType::f32);
    matrix.scales = half_of_words(pairs, 0);
    return minimum_tensor(std::move(matrix), half_of_words(pairs, 1));
  }
  matrix.scales = view(scales, float_type_of(stem + "q_scale", scales));
  return symmetric_tensor(std::move(matrix), mlc_zero_point);
}

}  // namespace

const Quantization& read_quantization(const Settings& config, std::string_view key) {
  const std::string text = config.text(key);
  const std::string name = text.substr(text.rfind('-') + 1);
  std::vector<std::string_view> supported;
  for (const Quantization& quantization : quantizations) {
    if (quantization.name == name) return quantization;
    supported.push_back(quantization.name);
  }
  config.refuse(key, fmt::format("{}", fmt::join(supported, ", ")));
}

NamedTensors unpack_weights(RawTensors raw, const Quantization& quantization) {
  NamedTensors tensors;
  for (const std::string& stem : stems_of(raw, "q_weight")) {
    const RawTensor codes = raw.extract(stem + "q_weight").mapped();
    const auto scales = raw.extract(stem + "q_scale");
    if (!scales) refuse_stored(stem + "q_weight", codes, "beside its q_scale");
    const bool embedding = stem.ends_with("embed_tokens.") || stem.ends_with("embed_in.");
    const bool transposed = quantization.matrices == Matrices::packed_transposed && !embedding;
    tensors[stem + "weight"] = packed_matrix(stem, codes, scales.mapped(), transposed);
  }
  add_stored_tensors(raw, "", tensors);
  return tensors;
}

}  // namespace caravan::mlc
