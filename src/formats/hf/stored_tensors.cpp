#include "formats/hf/stored_tensors.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/transposed.h"

namespace caravan {
namespace {

constexpr std::pair<std::string_view, WeightType> float_dtypes[] = {
    {"F32", WeightType::f32}, {"F16", WeightType::f16}, {"BF16", WeightType::bf16}};

constexpr std::string_view mxfp4_codes_suffix = "_blocks";
constexpr std::string_view mxfp4_scales_suffix = "_scales";
constexpr uint32_t mxfp4_code_bytes = 16;

/// `sizes` are matrices, rows and columns, or only the last one or two of those.
Tensor shape_of(std::string_view name, const RawTensor& raw, WeightType type,
                std::vector<uint64_t> sizes) {
  const auto fits = [](uint64_t size) { return size >= 1 && size <= UINT32_MAX; };
  if (sizes.empty() || sizes.size() > 3 || !std::ranges::all_of(sizes, fits)) {
    refuse_stored(name, raw, "a vector, a matrix or a stack of matrices, and not empty");
  }
  sizes.insert(sizes.begin(), 3 - sizes.size(), 1);
  return {type, static_cast<uint32_t>(sizes[1]), static_cast<uint32_t>(sizes[2]),
          static_cast<uint32_t>(sizes[0])};
}

/// GPT-2's Conv1D layers and gpt-oss's experts hold one input in each row.
bool is_stored_transposed(std::string_view name, const RawTensor& raw, std::string_view family) {
  if (family == "gpt-oss") return raw.shape.size() == 3;
  return family == "gpt2" && raw.shape.size() == 2 &&
         (name.ends_with("c_attn.weight") || name.ends_with("c_proj.weight") ||
          name.ends_with("c_fc.weight"));
}

Tensor float_tensor_of(std::string_view name, const RawTensor& raw, std::string_view family) {
  std::vector<uint64_t> sizes = raw.shape;
  if (name.ends_with("_proj_bias") && sizes.size() == 2) sizes.insert(sizes.begin() + 1, 1);
  Tensor shape = shape_of(name, raw, float_type_of(name, raw), sizes);
  if (!is_stored_transposed(name, raw, family)) return stored_tensor(shape, raw.file, raw.offset);
  std::swap(shape.rows, shape.columns);
  return transposed_tensor(shape, raw.file, raw.offset);
}

/// Here byte j holds codes 2j and 2j + 1. In GGUF's block it holds codes j and j + 16.
void write_mxfp4_block(std::byte scale, const std::byte* codes, std::byte* block) {
  constexpr std::byte low{0x0F};
  *block++ = scale;
  for (uint32_t j = 0; j < mxfp4_code_bytes / 2; ++j) {
    const std::byte early = codes[j];
    const std::byte late = codes[j + mxfp4_code_bytes / 2];
    *block++ = (early & low) | late << 4;
    *block++ = early >> 4 | (late & ~low);
  }
}

Tensor mxfp4_tensor_of(std::string_view name, const RawTensor& codes, const RawTensor& scales) {
  std::vector<uint64_t> sizes = scales.shape;
  sizes.push_back(mxfp4_code_bytes);
  if (codes.dtype != "U8" || scales.dtype != "U8" || codes.shape != sizes || sizes.size() != 4) {
    refuse_stored(name, codes,
                  fmt::format("U8 [experts, rows, blocks, 16] beside U8 scales "
                              "[experts, rows, blocks], which are {}",
                              describe(scales)));
  }
  const uint64_t row_blocks = sizes[2];
  Tensor view = shape_of(name, codes, WeightType::mxfp4,
                         {sizes[0], sizes[1], row_blocks * info(WeightType::mxfp4).block_values});
  view.read = [codes, scales, row_blocks](uint64_t row, std::span<std::byte> out) {
    constexpr size_t block_bytes = 1 + mxfp4_code_bytes;
    std::vector<std::byte> scale_bytes(out.size() / block_bytes);
    std::vector<std::byte> code_bytes(scale_bytes.size() * mxfp4_code_bytes);
    scales.file->read(scales.offset + row * row_blocks, scale_bytes);
    codes.file->read(codes.offset + row * row_blocks * mxfp4_code_bytes, code_bytes);
    for (size_t i = 0; i < scale_bytes.size(); ++i) {
      write_mxfp4_block(scale_bytes[i], &code_bytes[i * mxfp4_code_bytes], &out[i * block_bytes]);
    }
  };
  return view;
}

void add_once(const std::string& name, Tensor tensor, const RawTensor& raw, NamedTensors& tensors) {
  if (!tensors.emplace(name, std::move(tensor)).second) {
    fail("{} holds \"{}\" both packed and plain. Use another copy of the model.", raw.file->name(),
         printable(name));
  }
}

}  // namespace

void refuse_stored(std::string_view name, const RawTensor& raw, std::string_view expected) {
  fail("{}: tensor \"{}\" is {}, but must be {}. Use another copy of the model.", raw.file->name(),
       printable(name), describe(raw), expected);
}

WeightType float_type_of(std::string_view name, const RawTensor& raw) {
  for (const auto& [dtype, type] : float_dtypes) {
    if (dtype == raw.dtype) return type;
  }
  refuse_stored(name, raw, "F32, F16 or BF16");
}

std::vector<std::string> stems_of(const RawTensors& raw, std::string_view ending) {
  std::vector<std::string> stems;
  for (const auto& [name, tensor] : raw) {
    const size_t stem_length = name.rfind('.') + 1;
    if (name.substr(stem_length) == ending) stems.push_back(name.substr(0, stem_length));
  }
  return stems;
}

void add_stored_tensors(const RawTensors& raw, std::string_view family, NamedTensors& tensors) {
  for (const auto& [name, tensor] : raw) {
    if (!name.ends_with(mxfp4_codes_suffix) && !name.ends_with(mxfp4_scales_suffix)) {
      add_once(name, float_tensor_of(name, tensor, family), tensor, tensors);
      continue;
    }
    const std::string stem = name.substr(0, name.rfind('_'));
    const auto codes = raw.find(stem + std::string(mxfp4_codes_suffix));
    const auto scales = raw.find(stem + std::string(mxfp4_scales_suffix));
    if (codes == raw.end() || scales == raw.end()) {
      refuse_stored(name, tensor, "one of a pair of blocks and scales");
    }
    if (name == codes->first) {
      add_once(stem, mxfp4_tensor_of(name, tensor, scales->second), tensor, tensors);
    }
  }
}

}  // namespace caravan
