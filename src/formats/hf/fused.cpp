#include "formats/hf/fused.h"

#include <algorithm>

#include "base/error.h"

namespace caravan {
namespace {

/// A part's outputs lie in runs of `run`, which start at `first` and are `stride` apart.
struct FusedPart {
  uint32_t outputs;
  uint32_t first;
  uint32_t run;
  uint32_t stride;

  uint32_t operator()(uint32_t output) const {
    return first + output / run * stride + output % run;
  }
};

std::vector<FusedPart> fused_parts(Fusion fusion, const ModelSpec& spec) {
  const uint32_t head = spec.head_size;
  const uint32_t q = spec.head_count * head;
  const uint32_t kv = spec.kv_head_count * head;
  const uint32_t ffn = spec.ffn_width;
  switch (fusion) {
    case Fusion::qkv: return {{q, 0, q, 0}, {kv, q, kv, 0}, {kv, q + kv, kv, 0}};
    case Fusion::qkv_by_head:
      return {{q, 0, head, 3 * head}, {q, head, head, 3 * head}, {q, 2 * head, head, 3 * head}};
    case Fusion::gate_up: return {{ffn, 0, ffn, 0}, {ffn, ffn, ffn, 0}};
    case Fusion::gate_up_alternating: return {{ffn, 0, 1, 2}, {ffn, 1, 1, 2}};
    case Fusion::none: break;
  }
  return {};
}

// select_rows would read each row by itself, which for a transposed source is a read per value.
Tensor every_other_row(const Tensor& source, uint32_t first) {
  Tensor view{source.type, source.rows / 2, source.columns, source.matrices};
  view.read = [source, first](uint64_t row, std::span<std::byte> out) {
    const uint64_t row_bytes = source.row_bytes();
    std::vector<std::byte> pairs(2 * out.size());
    source.read(2 * row, pairs);
    for (size_t done = 0; done < out.size(); done += row_bytes) {
      std::copy_n(&pairs[2 * done + first * row_bytes], row_bytes, &out[done]);
    }
  };
  return view;
}

}  // namespace

std::vector<Tensor> split_fused(const Tensor& fused, Fusion fusion, OutputAxis axis,
                                const ModelSpec& spec, const std::string& what) {
  const std::vector<FusedPart> parts = fused_parts(fusion, spec);
  if (parts.empty()) return {fused};
  uint32_t expected = 0;
  for (const FusedPart& part : parts) expected += part.outputs;
  const uint32_t found = axis == OutputAxis::rows ? fused.rows : fused.columns;
  if (found != expected) {
    fail(
        "{} has {} outputs, but the model's sizes imply {}. Use the config.json that came with "
        "the weights.",
        what, found, expected);
  }
  std::vector<Tensor> views;
  for (const FusedPart& part : parts) {
    if (axis == OutputAxis::columns) {
      views.push_back(select_values(fused, part.outputs, part));
    } else if (fusion == Fusion::gate_up_alternating) {
      views.push_back(every_other_row(fused, part.first));
    } else {
      views.push_back(select_rows(fused, part.outputs, part));
    }
  }
  return views;
}

}  // namespace caravan
