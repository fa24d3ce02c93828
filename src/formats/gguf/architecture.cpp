#include "formats/gguf/architecture.h"

#include <fmt/format.h>

#include <vector>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan::gguf {
namespace {

constexpr Architecture architectures[] = {
    {.name = "llama", .neighbour_rope = true},
    {.name = "qwen2"},
    {.name = "qwen3"},
    {.name = "qwen3moe"},
    {.name = "gemma2",
     .activation = ModelSpec::Activation::gelu_tanh,
     .window = 4096,
     .window_period = 2,
     .attention_soft_cap = 50,
     .logit_soft_cap = 30,
     .layers_scaled_by_width = 46},
    {.name = "gemma3",
     .activation = ModelSpec::Activation::gelu_tanh,
     .window_period = 6,
     .plain_window_rope = true,
     .layers_scaled_by_width = 62},
    {.name = "phi3", .fused_qkv = true, .fused_gate_up = true},
    // Pythia and RedPajama were trained with the exact GELU, which llama.cpp approximates.
    {.name = "gptneox",
     .activation = ModelSpec::Activation::gelu,
     .layer_norm = true,
     .residual_choice = true,
     .fused_qkv = true,
     .always_stores_output = true},
    {.name = "gpt2",
     .activation = ModelSpec::Activation::gelu_tanh,
     .layer_norm = true,
     .rope = false,
     .fused_qkv = true},
    {.name = "gpt-oss",
     .window = 128,
     .window_period = 2,
     .always_stores_output = true,
     .ffn_norm = "post_attention_norm"},
    {.name = "smollm3", .ropeless_period = 4, .neighbour_rope = true},
};

}  // namespace

const Architecture& find_architecture(std::string_view name, const std::string& source) {
  std::vector<std::string_view> supported;
  for (const Architecture& architecture : architectures) {
    if (architecture.name == name) return architecture;
    supported.push_back(architecture.name);
  }
  fail("{}: the architecture \"{}\" is not supported. Choose a model with one of these: {}.",
       source, printable(name), fmt::join(supported, ", "));
}

}  // namespace caravan::gguf
