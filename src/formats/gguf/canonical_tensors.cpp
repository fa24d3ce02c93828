#include "base/utf8.h"
#include "formats/gguf/tensor_layout.h"

namespace caravan::gguf {
namespace {

constexpr std::array model_roles = {"token_embd", "position_embd", "output_norm", "output"};
constexpr std::array plain_layer_roles = {
    "attn_norm",  "attn_v",      "attn_q_norm",         "attn_k_norm",
    "attn_sinks", "attn_output", "post_attention_norm", "ffn_gate",
    "ffn_up",     "ffn_down",    "post_ffw_norm",       "ffn_gate_inp"};

/// Moves the weights or the biases of one layer from `stored` to `canonical`.
struct LayerMover {
  const Architecture& architecture;
  const ModelSpec& spec;
  const std::string& source;
  Tensors& stored;
  Tensors& canonical;
  uint32_t layer;
  std::string_view part;

  struct Share {
    const char* role;
    uint32_t outputs;
  };

  void move_all() const {
    const Share q = {"attn_q", spec.head_count * spec.head_size};
    const Share k = {"attn_k", spec.kv_head_count * spec.head_size};
    split("attn_qkv", {q, k, {"attn_v", k.outputs}});
    if (architecture.fused_gate_up) {
      split("ffn_up", {{"ffn_gate", spec.ffn_width}, {"ffn_up", spec.ffn_width}});
    }
    move_rotated(q);
    move_rotated(k);
    for (const char* role : {"ffn_gate", "ffn_up", "ffn_down"}) move_experts(role);
    move(architecture.ffn_norm, "ffn_norm");
    for (const char* role : plain_layer_roles) move(role, role);
  }

  std::string name(std::string_view role) const { return layer_tensor_name(layer, role, part); }

  void move(std::string_view from, std::string_view to) const {
    if (auto tensor = take_tensor(stored, name(from))) canonical[name(to)] = std::move(*tensor);
  }

  void require_outputs(std::string_view role, const Tensor& tensor, uint32_t expected) const {
    const uint64_t found = tensor.total_rows() * (part == "bias" ? tensor.columns : 1);
    if (found != expected || tensor.matrices != 1 || (part == "bias" && tensor.rows != 1)) {
      fail_damaged(source, "the tensor {} has {} outputs, but the file's own sizes call for {}",
                   name(role), found, expected);
    }
  }

  void split(std::string_view role, std::initializer_list<Share> shares) const {
    const std::optional<Tensor> fused = take_tensor(stored, name(role));
    if (!fused) return;
    uint32_t first = 0;
    for (const Share& share : shares) {
      const auto shifted = [first](uint32_t output) { return first + output; };
      if (!stored.emplace(name(share.role), select_outputs(*fused, part, share.outputs, shifted))
               .second) {
        fail_damaged(source, "it has both {} and {}", name(role), name(share.role));
      }
      first += share.outputs;
    }
    require_outputs(role, *fused, first);
  }

  void move_rotated(Share share) const {
    std::optional<Tensor> tensor = take_tensor(stored, name(share.role));
    if (!tensor) return;
    require_outputs(share.role, *tensor, share.outputs);
    if (architecture.neighbour_rope) {
      tensor = select_outputs(*tensor, part, share.outputs, halves_from_neighbours(spec.head_size));
    }
    canonical[name(share.role)] = std::move(*tensor);
  }

  void move_experts(std::string_view role) const {
    const std::string stacked = name(fmt::format("{}_exps", role));
    if (std::optional<Tensor> tensor = take_tensor(stored, stacked)) {
      if (part == "bias") std::swap(tensor->rows, tensor->matrices);
      canonical[stacked] = std::move(*tensor);
    } else if (spec.expert_count > 0 && stored.contains(name(fmt::format("{}.0", role)))) {
      canonical[stacked] = stack_experts(role);
    }
  }

  /// Mixtral files from before April 2024 have a tensor for each expert.
  Tensor stack_experts(std::string_view role) const {
    std::vector<Tensor> experts;
    for (uint32_t expert = 0; expert < spec.expert_count; ++expert) {
      const std::string wanted = name(fmt::format("{}.{}", role, expert));
      std::optional<Tensor> tensor = take_tensor(stored, wanted);
      if (!tensor) fail_damaged(source, "the tensor {} is missing", wanted);
      experts.push_back(std::move(*tensor));
    }
    return stack_matrices(std::move(experts));
  }
};

}  // namespace

Tensors canonical_tensors(const Architecture& architecture, const ModelSpec& spec, Tensors stored,
                          const std::string& source) {
  if (architecture.neighbour_rope && spec.rope.values != spec.head_size) {
    fail_damaged(source, "its rope turns {} values, but a {} model turns all {} of a head",
                 spec.rope.values, architecture.name, spec.head_size);
  }
  Tensors canonical;
  for (const char* part : {"weight", "bias"}) {
    for (const char* role : model_roles) {
      canonical.insert(stored.extract(fmt::format("{}.{}", role, part)));
    }
    for (uint32_t layer = 0; layer < spec.layer_count; ++layer) {
      LayerMover{architecture, spec, source, stored, canonical, layer, part}.move_all();
    }
  }
  if (!stored.empty()) {
    fail(
        "{}: the tensor \"{}\" is no part of a {} model with {} layers as Caravan knows it. Choose "
        "the plain model, or download the file again.",
        source, printable(stored.begin()->first), architecture.name, spec.layer_count);
  }
  return canonical;
}

}  // namespace caravan::gguf
