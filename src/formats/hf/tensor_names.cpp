#include "formats/hf/tensor_names.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/hf/fused.h"

namespace caravan {
namespace {

struct NameRule {
  std::string_view family;  ///< Holds for the families whose names start so.
  std::string_view stored;  ///< `#` stands for an expert's number.
  std::array<std::string_view, 3> parts;
  Fusion fusion = Fusion::none;
};

constexpr NameRule model_name_rules[] = {
    {"", "embed_tokens", {"token_embd"}},
    {"", "norm", {"output_norm"}},
    {"", "lm_head", {"output"}},
    {"gptneox", "embed_in", {"token_embd"}},
    {"gptneox", "final_layer_norm", {"output_norm"}},
    {"gptneox", "embed_out", {"output"}},
    {"gpt2", "wte", {"token_embd"}},
    {"gpt2", "wpe", {"position_embd"}},
    {"gpt2", "ln_f", {"output_norm"}},
};

// The first match wins.
constexpr NameRule layer_name_rules[] = {
    {"gemma", "post_attention_layernorm", {"post_attention_norm"}},
    {"gemma", "pre_feedforward_layernorm", {"ffn_norm"}},
    {"gemma", "post_feedforward_layernorm", {"post_ffw_norm"}},
    {"gemma3", "self_attn.q_norm", {"attn_q_norm"}},
    {"gemma3", "self_attn.k_norm", {"attn_k_norm"}},
    {"qwen3", "self_attn.q_norm", {"attn_q_norm"}},
    {"qwen3", "self_attn.k_norm", {"attn_k_norm"}},

    {"gptneox", "attention.query_key_value", {"attn_q", "attn_k", "attn_v"}, Fusion::qkv_by_head},
    {"gptneox", "attention.dense", {"attn_output"}},
    {"gptneox", "mlp.dense_h_to_4h", {"ffn_up"}},
    {"gptneox", "mlp.dense_4h_to_h", {"ffn_down"}},

    {"gpt2", "ln_1", {"attn_norm"}},
    {"gpt2", "attn.c_attn", {"attn_q", "attn_k", "attn_v"}, Fusion::qkv},
    {"gpt2", "attn.c_proj", {"attn_output"}},
    {"gpt2", "ln_2", {"ffn_norm"}},
    {"gpt2", "mlp.c_fc", {"ffn_up"}},
    {"gpt2", "mlp.c_proj", {"ffn_down"}},

    {"gpt-oss", "self_attn.sinks", {"attn_sinks"}},
    {"gpt-oss", "mlp.router", {"ffn_gate_inp"}},
    {"gpt-oss",
     "mlp.experts.gate_up_proj",
     {"ffn_gate_exps", "ffn_up_exps"},
     Fusion::gate_up_alternating},

    {"llama", "block_sparse_moe.gate", {"ffn_gate_inp"}},
    {"llama", "block_sparse_moe.experts.#.w1", {"ffn_gate_exps"}},
    {"llama", "block_sparse_moe.experts.#.w3", {"ffn_up_exps"}},
    {"llama", "block_sparse_moe.experts.#.w2", {"ffn_down_exps"}},

    {"", "input_layernorm", {"attn_norm"}},
    {"", "self_attn.q_proj", {"attn_q"}},
    {"", "self_attn.k_proj", {"attn_k"}},
    {"", "self_attn.v_proj", {"attn_v"}},
    {"", "self_attn.qkv_proj", {"attn_q", "attn_k", "attn_v"}, Fusion::qkv},
    {"", "self_attn.o_proj", {"attn_output"}},
    {"", "post_attention_layernorm", {"ffn_norm"}},
    {"", "mlp.gate_proj", {"ffn_gate"}},
    {"", "mlp.up_proj", {"ffn_up"}},
    {"", "mlp.gate_up_proj", {"ffn_gate", "ffn_up"}, Fusion::gate_up},
    {"", "mlp.down_proj", {"ffn_down"}},
    {"", "mlp.gate", {"ffn_gate_inp"}},
    {"", "mlp.experts.#.gate_proj", {"ffn_gate_exps"}},
    {"", "mlp.experts.#.up_proj", {"ffn_up_exps"}},
    {"", "mlp.experts.#.down_proj", {"ffn_down_exps"}},
    {"", "mlp.experts.gate_up_proj", {"ffn_gate_exps", "ffn_up_exps"}, Fusion::gate_up},
    {"", "mlp.experts.down_proj", {"ffn_down_exps"}},
};

// A name starts with those of the classes that wrap the model, and they vary with who saved it.
constexpr std::string_view wrapper_prefixes[] = {"model.", "language_model.", "transformer.",
                                                 "gpt_neox."};
constexpr std::string_view idle_prefixes[] = {"vision_tower.", "multi_modal_projector."};
constexpr std::string_view idle_suffixes[] = {"rotary_emb.inv_freq", ".attn.bias",
                                              ".attention.bias", ".masked_bias"};

// A name that has none of these endings is a weight's.
constexpr std::pair<std::string_view, std::string_view> role_suffixes[] = {
    {".weight", "weight"}, {".bias", "bias"}, {"_bias", "bias"}, {".order", "order"}};

std::string_view without_wrappers(std::string_view name) {
  const auto starts_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
  while (std::ranges::any_of(wrapper_prefixes, starts_name)) name.remove_prefix(name.find('.') + 1);
  return name;
}

/// Takes `prefix`, a number and a dot off the front of `name`, if they are there.
std::optional<uint32_t> take_numbered(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  uint32_t number = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + prefix.size(), end, number);
  if (error != std::errc{} || stop == end || *stop != '.') return std::nullopt;
  name.remove_prefix(static_cast<size_t>(stop - name.data()) + 1);
  return number;
}

/// What a stored tensor's name says.
struct StoredName {
  const NameRule* rule = nullptr;  ///< Null if the name is unknown.
  std::optional<uint32_t> layer;
  std::optional<uint32_t> expert;
  std::string_view role = "weight";

  std::string renamed(size_t part) const {
    return fmt::format("{}{}.{}", layer ? fmt::format("blk.{}.", *layer) : "", rule->parts.at(part),
                       role);
  }
};

StoredName parse_stored_name(std::string_view name, std::string_view family) {
  StoredName parsed;
  name = without_wrappers(name);
  parsed.layer = take_numbered(name, family == "gpt2" ? "h." : "layers.");
  for (const auto& [suffix, role] : role_suffixes) {
    if (!name.ends_with(suffix)) continue;
    name.remove_suffix(suffix.size());
    parsed.role = role;
    break;
  }
  using Rules = std::span<const NameRule>;
  for (const NameRule& rule : parsed.layer ? Rules(layer_name_rules) : Rules(model_name_rules)) {
    if (!family.starts_with(rule.family)) continue;
    const size_t mark = rule.stored.find('#');
    const bool numbered = mark != std::string_view::npos;
    std::string_view rest = name;
    parsed.expert = numbered ? take_numbered(rest, rule.stored.substr(0, mark)) : std::nullopt;
    if (numbered ? parsed.expert && rest == rule.stored.substr(mark + 2) : rest == rule.stored) {
      parsed.rule = &rule;
      break;
    }
  }
  return parsed;
}

Tensor plus_one(const Tensor& norm) {
  Tensor view{WeightType::f32, norm.rows, norm.columns, norm.matrices};
  view.read = [norm](uint64_t row, std::span<std::byte> out) {
    std::vector<float> values(out.size() / sizeof(float));
    norm.read_values(row, values);
    for (float& value : values) value += 1;
    std::ranges::copy(std::as_bytes(std::span(values)), out.begin());
  };
  return view;
}

class TensorRenamer {
 public:
  TensorRenamer(const ModelSpec& spec, const std::string& source) : spec_(spec), source_(source) {}

  void add(const std::string& name, const Tensor& tensor) {
    const std::string what = fmt::format("{}: tensor \"{}\"", source_, printable(name));
    const StoredName stored = parse_stored_name(name, spec_.family);
    check_place(stored, what);
    const std::vector<Tensor> parts = split(stored, tensor, what);
    for (size_t part = 0; part < parts.size(); ++part) {
      Tensor& place = stored.expert ? experts_[stored.renamed(part)][*stored.expert]
                                    : renamed_[stored.renamed(part)];
      if (place.read) fail("{} is there under two names. Use another copy of the model.", what);
      const bool offset_norm =
          spec_.family.starts_with("gemma") && stored.renamed(part).ends_with("norm.weight");
      place = offset_norm ? plus_one(parts[part]) : parts[part];
    }
  }

  NamedTensors finish() {
    for (const auto& [name, experts] : experts_) {
      if (!renamed_.emplace(name, stack(name, experts)).second) {
        fail("{} holds {} both fused and expert by expert. Use another copy of the model.", source_,
             name);
      }
    }
    // A tied model may store its one matrix under either name, or under both.
    if (auto output =
            spec_.tied_output ? renamed_.extract("output.weight") : NamedTensors::node_type()) {
      renamed_.emplace("token_embd.weight", std::move(output.mapped()));
    }
    return std::move(renamed_);
  }

 private:
  void check_place(const StoredName& stored, const std::string& what) const {
    if (stored.rule == nullptr) {
      fail(
          "{} is no part of a {} model. Check that this is a whole model for generating text, not "
          "an adapter or a classifier, and that config.json belongs to it.",
          what, spec_.family);
    }
    if (stored.layer >= spec_.layer_count || stored.expert >= spec_.expert_count) {
      fail(
          "{} lies beyond the model's {} layers and {} experts. Use the config.json that came "
          "with the weights.",
          what, spec_.layer_count, spec_.expert_count);
    }
  }

  std::vector<Tensor> split(const StoredName& stored, const Tensor& tensor,
                            const std::string& what) const {
    if (stored.role == "order") {  // It concerns the inputs, which all parts share.
      const auto unused = std::ranges::count(stored.rule->parts, std::string_view());
      return std::vector<Tensor>(stored.rule->parts.size() - static_cast<size_t>(unused), tensor);
    }
    const OutputAxis axis = stored.role == "bias" ? OutputAxis::columns : OutputAxis::rows;
    return split_fused(tensor, stored.rule->fusion, axis, spec_, what);
  }

  Tensor stack(const std::string& name, const std::map<uint32_t, Tensor>& experts) const {
    std::vector<Tensor> matrices;
    for (uint32_t expert = 0; expert < spec_.expert_count; ++expert) {
      const auto found = experts.find(expert);
      if (found == experts.end()) {
        fail("{} lacks expert {} of {}. Download all of the model's files.", source_, expert, name);
      }
      if (found->second.matrices != 1) {
        fail("{}: expert {} of {} is not one matrix. Use another copy of the model.", source_,
             expert, name);
      }
      matrices.push_back(found->second);
    }
    return stack_matrices(std::move(matrices));
  }

  const ModelSpec& spec_;
  const std::string& source_;
  NamedTensors renamed_;
  std::map<std::string, std::map<uint32_t, Tensor>> experts_;
};

}  // namespace

bool is_idle_tensor(std::string_view name) {
  name = without_wrappers(name);
  return std::ranges::any_of(idle_prefixes,
                             [&](auto prefix) { return name.starts_with(prefix); }) ||
         std::ranges::any_of(idle_suffixes, [&](auto suffix) { return name.ends_with(suffix); });
}

NamedTensors rename_hf_tensors(const NamedTensors& tensors, const ModelSpec& spec,
                               const std::string& source) {
  TensorRenamer renamer(spec, source);
  for (const auto& [name, tensor] : tensors) renamer.add(name, tensor);
  return renamer.finish();
}

}  // namespace caravan
