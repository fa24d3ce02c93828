#include "formats/gguf/tensor_layout.h"
#include "quant/block_fields.h"

namespace caravan::gguf {
namespace {

/// Other engines' 4-bit types as Q4_0 or Q4_1. The codes stay; scales and minimums round to f16.
Tensor as_gguf_four_bit(Tensor source) {
  const WeightTypeInfo& from = info(source.type);
  const WeightTypeInfo& to = info(from.has_minimum ? WeightType::q4_1 : WeightType::q4_0);
  Tensor view{to.type, source.rows, source.columns, source.matrices};
  view.read = [source = std::move(source), &from, &to](uint64_t row, std::span<std::byte> out) {
    const size_t groups = out.size() / to.block_bytes;
    const size_t block_groups = from.block_values / 32;
    std::vector<std::byte> blocks(stored_bytes(from.type, groups * 32));
    source.read(row, blocks);
    IntegerBlock unpacked{};
    for (size_t group = 0; group < groups; ++group) {
      const std::byte* block = &blocks[group / block_groups * from.block_bytes];
      const size_t within = group % block_groups;
      if (within == 0) from.unpack(block, unpacked);
      std::byte* target = &out[group * to.block_bytes];
      store_f16(unpacked.scales[within], target);
      if (to.has_minimum) store_f16(-unpacked.minimums[within], target + 2);
      // In all these types the codes come last.
      std::copy_n(block + from.block_bytes - (block_groups - within) * 16, 16,
                  target + to.block_bytes - 16);
    }
  };
  return view;
}

Tensor in_storable_type(const std::string& name, Tensor tensor) {
  // llama.cpp adds these, or multiplies them element by element, only in f32.
  if (tensor.rows == 1 || name == "position_embd.weight" || name.ends_with("ffn_gate_inp.weight")) {
    return convert_tensor(std::move(tensor), WeightType::f32);
  }
  return info(tensor.type).gguf_id ? std::move(tensor) : as_gguf_four_bit(std::move(tensor));
}

/// One matrix below another, all in f32 if their types differ.
Tensor join_rows(std::vector<Tensor> parts) {
  Tensor joined{parts[0].type, 0, parts[0].columns};
  for (const Tensor& part : parts) {
    if (part.type != joined.type) joined.type = WeightType::f32;
    joined.rows += part.rows;
  }
  for (Tensor& part : parts) part = convert_tensor(std::move(part), joined.type);
  joined.read = [parts = std::move(parts)](uint64_t row, std::span<std::byte> out) {
    for (const Tensor& part : parts) {
      if (row < part.rows && !out.empty()) {
        const size_t size = std::min<uint64_t>(out.size(), (part.rows - row) * part.row_bytes());
        part.read(row, out.first(size));
        out = out.subspan(size);
      }
      row -= std::min<uint64_t>(row, part.rows);
    }
  };
  return joined;
}

Tensor join_values(const std::vector<Tensor>& parts) {
  std::vector<float> joined;
  for (const Tensor& part : parts) std::ranges::copy(part.values(), std::back_inserter(joined));
  return vector_tensor(std::move(joined));
}

RowMap neighbours_from_halves(uint32_t head_size) {
  return [head_size](uint32_t row) {
    const uint32_t within = row % head_size;
    return row - within + within / 2 + within % 2 * (head_size / 2);
  };
}

/// Rearranges the weights or the biases of one layer.
struct LayerArranger {
  const Architecture& architecture;
  const ModelSpec& spec;
  const std::string& source;
  Tensors& tensors;
  uint32_t layer;
  std::string_view part;

  void arrange() const {
    if (architecture.neighbour_rope) {
      for (const char* role : {"attn_q", "attn_k"}) pair_neighbours(role);
    }
    if (architecture.fused_qkv) fuse("attn_qkv", {"attn_q", "attn_k", "attn_v"});
    if (architecture.fused_gate_up) fuse("ffn_up", {"ffn_gate", "ffn_up"});
    if (auto norm = take_tensor(tensors, name("ffn_norm"))) {
      tensors[name(architecture.ffn_norm)] = std::move(*norm);
    }
    for (const char* role : {"ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"}) {
      const auto found = tensors.find(name(role));
      if (part != "bias" || found == tensors.end()) continue;
      std::swap(found->second.rows, found->second.matrices);
    }
  }

  std::string name(std::string_view role) const { return layer_tensor_name(layer, role, part); }

  void pair_neighbours(std::string_view role) const {
    const std::optional<Tensor> tensor = take_tensor(tensors, name(role));
    if (!tensor) return;
    const uint32_t outputs = part == "bias" ? tensor->columns : tensor->rows;
    if (outputs % spec.head_size != 0) {
      fail_damaged(source, "{} has {} outputs, which are not whole heads of {}", name(role),
                   outputs, spec.head_size);
    }
    tensors[name(role)] =
        select_outputs(*tensor, part, outputs, neighbours_from_halves(spec.head_size));
  }

  void fuse(std::string_view fused, std::initializer_list<const char*> roles) const {
    if (!tensors.contains(name(*roles.begin()))) return;
    std::vector<Tensor> parts;
    for (const char* role : roles) {
      std::optional<Tensor> tensor = take_tensor(tensors, name(role));
      if (!tensor || (part == "weight" && tensor->columns != spec.width)) {
        fail_damaged(source, "the tensor {} is missing or does not fit the model", name(role));
      }
      parts.push_back(std::move(*tensor));
    }
    tensors[name(fused)] = part == "bias" ? join_values(parts) : join_rows(std::move(parts));
  }
};

}  // namespace

Tensors stored_tensors(const Architecture& architecture, const ModelSpec& spec, Tensors canonical,
                       const std::string& source) {
  if (architecture.neighbour_rope && spec.rope.values != spec.head_size) {
    fail(
        "{}: its rope turns only part of a head, which GGUF cannot store for a {} model. Run it "
        "with --quantize instead.",
        source, architecture.name);
  }
  for (auto& [name, tensor] : canonical) {
    if (name.ends_with(".order")) {
      fail(
          "{}: its columns are reordered (GPTQ's desc_act), which GGUF cannot store. Run it as it "
          "is, or quantize the original model.",
          source);
    }
    tensor = in_storable_type(name, std::move(tensor));
  }
  if (spec.tied_output) canonical.erase("output.weight");
  const auto embedding = canonical.find("token_embd.weight");
  if (embedding == canonical.end()) {
    fail("{}: it has no weights to write. Give a whole model, or add --random-weights.", source);
  }
  if (spec.tied_output && architecture.always_stores_output) {
    canonical["output.weight"] = embedding->second;
  }
  for (const char* part : {"weight", "bias"}) {
    for (uint32_t layer = 0; layer < spec.layer_count; ++layer) {
      LayerArranger{architecture, spec, source, canonical, layer, part}.arrange();
    }
  }
  return canonical;
}

}  // namespace caravan::gguf
