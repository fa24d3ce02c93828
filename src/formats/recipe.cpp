#include "formats/recipe.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/ascii.h"
#include "base/error.h"
#include "base/utf8.h"
#include "formats/gguf/architecture.h"

namespace caravan {
namespace {

struct Recipe {
  /// How the matrices that suffer most, `attn_v` and `ffn_down`, get more bits.
  enum class Extra { none, first_layers, half_of_layers };

  std::string_view name;
  uint32_t gguf_file_type;
  WeightType type;
  Extra extra = Extra::none;
};

// Where fallbacks make two recipes agree, `gguf_file_type` names the first.
constexpr Recipe recipes[] = {
    {"f32", 0, WeightType::f32},
    {"f16", 1, WeightType::f16},
    {"bf16", 32, WeightType::bf16},
    {"q8_0", 7, WeightType::q8_0},
    {"q4_0", 2, WeightType::q4_0},
    {"q4_1", 3, WeightType::q4_1},
    {"q5_0", 8, WeightType::q5_0},
    {"q5_1", 9, WeightType::q5_1},
    {"q4_k_m", 15, WeightType::q4_k, Recipe::Extra::half_of_layers},
    {"q4_k_s", 14, WeightType::q4_k, Recipe::Extra::first_layers},
    {"q5_k_m", 17, WeightType::q5_k, Recipe::Extra::half_of_layers},
    {"q5_k_s", 16, WeightType::q5_k},
    {"q6_k", 18, WeightType::q6_k},
};
constexpr std::string_view no_recipe = "none";

/// "blk.3.attn_v.weight" is the role "attn_v" in layer 3.
struct MatrixPlace {
  std::string_view role;
  uint32_t layer = 0;
};

/// Empty for the tensors that recipes leave alone: vectors, routers and position embeddings.
std::optional<MatrixPlace> recipe_place(std::string_view name, const Tensor& tensor) {
  if (tensor.rows == 1 || !name.ends_with(".weight")) return std::nullopt;
  name = name.substr(0, name.rfind('.'));
  MatrixPlace place{name.substr(name.rfind('.') + 1)};
  if (name.starts_with("blk."))
    std::from_chars(name.data() + 4, name.data() + name.size(), place.layer);
  if (place.role == "ffn_gate_inp" || place.role == "position_embd") return std::nullopt;
  return place;
}

class TypeChooser {
 public:
  TypeChooser(const Recipe& recipe, const Checkpoint& checkpoint)
      : recipe_(recipe), spec_(checkpoint.spec), source_(checkpoint.source) {}

  WeightType choose(MatrixPlace place, uint32_t columns) const {
    if (!info(recipe_.type).quantized()) return recipe_.type;
    const WeightType type = preferred(place);
    if (columns % info(type).block_values == 0) return type;
    if (columns % 32 != 0) return WeightType::f16;
    if (type == WeightType::q4_k) return WeightType::q5_0;
    return type == WeightType::q5_k ? WeightType::q5_1 : WeightType::q8_0;
  }

 private:
  WeightType preferred(MatrixPlace place) const {
    const auto [role, layer] = place;
    if (role == "output" || (role == "token_embd" && spec_.tied_output)) {
      return recipe_.type == WeightType::q8_0 ? WeightType::q8_0 : WeightType::q6_k;
    }
    // Where GGUF has Q, K and V in one tensor, all three go by V's rule.
    const bool with_values = (role == "attn_q" || role == "attn_k") &&
                             gguf::find_architecture(spec_.family, source_).fused_qkv;
    // Beside Mixtral's eight experts, attention is so small that more bits cost little.
    if (spec_.expert_count == 8) {
      if (role == "attn_k" || role == "attn_v") return WeightType::q8_0;
      if (role == "attn_output" && recipe_.type == WeightType::q4_k) return WeightType::q5_k;
    }
    if (role == "attn_v" || with_values) {
      const WeightType type = with_extra(layer, 4);
      return type == WeightType::q4_k && is_70b() ? WeightType::q5_k : type;
    }
    return role.starts_with("ffn_down") ? with_extra(layer, spec_.layer_count / 8) : recipe_.type;
  }

  WeightType with_extra(uint32_t layer, uint32_t first_layers) const {
    if (recipe_.extra == Recipe::Extra::first_layers && layer < first_layers)
      return WeightType::q5_k;
    // The first eighth, the last eighth and every third layer between.
    const uint32_t eighth = spec_.layer_count / 8;
    const bool chosen =
        layer < eighth || layer >= 7 * spec_.layer_count / 8 || (layer - eighth) % 3 == 2;
    return recipe_.extra == Recipe::Extra::half_of_layers && chosen ? WeightType::q6_k
                                                                    : recipe_.type;
  }

  bool is_70b() const {
    const bool grouped_llama = spec_.family == "llama" && spec_.kv_head_count != spec_.head_count;
    return spec_.layer_count == 80 && (grouped_llama || spec_.family == "qwen2");
  }

  const Recipe& recipe_;
  const ModelSpec& spec_;
  const std::string& source_;
};

}  // namespace

std::vector<std::string_view> recipe_names() {
  std::vector<std::string_view> names;
  for (const Recipe& recipe : recipes) names.push_back(recipe.name);
  names.push_back(no_recipe);
  return names;
}

Checkpoint quantize_checkpoint(Checkpoint checkpoint, std::string_view recipe) {
  const std::string lower = ascii_lower(recipe);
  if (lower == no_recipe) return checkpoint;
  const Recipe* found = std::ranges::find(recipes, lower, &Recipe::name);
  if (found == std::end(recipes)) {
    fail_as(ErrorKind::usage, "there is no quantization \"{}\". Choose one of these: {}.",
            printable(recipe), fmt::join(recipe_names(), ", "));
  }
  checkpoint.origin.reset();
  const TypeChooser chooser(*found, checkpoint);
  for (auto& [name, tensor] : checkpoint.tensors) {
    const std::optional<MatrixPlace> place = recipe_place(name, tensor);
    if (!place || info(tensor.type).quantized()) continue;
    const WeightType type = chooser.choose(*place, tensor.columns);
    tensor = convert_tensor(std::move(tensor), type);
  }
  return checkpoint;
}

std::optional<uint32_t> gguf_file_type(const Checkpoint& checkpoint) {
  for (const Recipe& recipe : recipes) {
    const TypeChooser chooser(recipe, checkpoint);
    const auto follows = [&](const auto& entry) {
      const std::optional<MatrixPlace> place = recipe_place(entry.first, entry.second);
      return !place || chooser.choose(*place, entry.second.columns) == entry.second.type;
    };
    if (std::ranges::all_of(checkpoint.tensors, follows)) return recipe.gguf_file_type;
  }
  return std::nullopt;
}

}  // namespace caravan
