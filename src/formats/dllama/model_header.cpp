#include "formats/dllama/model_header.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/dllama/fields.h"

namespace caravan::dllama {
namespace {

namespace model_key {
enum Key : uint32_t {
  architecture = 1,
  width,
  ffn_width,
  layers,
  heads,
  kv_heads,
  experts,
  active_experts,
  vocabulary,
  context,
  activation,
  rope_theta,
  weight_type,
  rope_factor,
  rope_low_frequency,
  rope_high_frequency,
  rope_original_context,
  rope_type,
  head_size,
  epsilon_code,
  expert_width,
};
}  // namespace model_key

constexpr uint32_t llama_architecture = 0xABCD00;
constexpr uint32_t qwen3_or_grok = 0xABCD01;
constexpr uint32_t qwen3_moe_or_mixtral = 0xABCD02;

bool announces_pairs(uint32_t magic) { return magic == 0x0A00ABCD || magic == 0xABABCDAB; }
// The fixed header starts with the architecture.
bool announces_fixed_header(uint32_t magic) {
  return magic == llama_architecture || magic == qwen3_or_grok;
}

Fields read_model_fields(const ByteSource& file) {
  using enum model_key::Key;
  const uint32_t magic = read_words(file, 0, 1)[0];
  if (announces_pairs(magic)) return Fields::read_pairs(file, expert_width);
  if (announces_fixed_header(magic)) {
    return Fields::read_fixed(file, 0,
                              {architecture, width, ffn_width, layers, heads, kv_heads, experts,
                               active_experts, vocabulary, context});
  }
  Fields fields =
      Fields::read_fixed(file, 0, {width, ffn_width, layers, heads, kv_heads, vocabulary, context});
  fields.set(architecture, llama_architecture);
  // The sign is a flag inherited from llama2.c, which never meant anything here.
  fields.set(vocabulary, std::min(fields.get(vocabulary), -fields.get(vocabulary)));
  return fields;
}

// The numbers of Grok-1 and Mixtral were later given to Qwen3.
std::string family_from_fields(const Fields& fields, const std::string& source) {
  const uint32_t architecture = fields.get(model_key::architecture);
  const bool dense = fields.get(model_key::experts) == 0;
  if (dense && architecture == llama_architecture) return "llama";
  if (dense && architecture == qwen3_or_grok) return "qwen3";
  if (!dense && architecture == qwen3_moe_or_mixtral && fields.find(model_key::expert_width)) {
    return "qwen3moe";
  }
  std::string found = fmt::format("a model of architecture {:#x}", architecture);
  if (architecture == qwen3_or_grok) found = "Grok-1";
  if (!dense && (architecture == llama_architecture || architecture == qwen3_moe_or_mixtral)) {
    found = "Mixtral";
  }
  fail(
      "{} holds {}, but Caravan reads only Llama, Mistral, Qwen3 and Qwen3-MoE from "
      "distributed-llama's files. Use the model's GGUF or safetensors files.",
      source, found);
}

/// The meaning of a field whose codes count up from `first_code`.
template <class Meaning, size_t Count>
std::optional<Meaning> decode_field(std::optional<uint32_t> code, uint32_t first_code,
                                    const std::array<Meaning, Count>& meanings, const char* what,
                                    const std::string& source) {
  if (!code) return std::nullopt;
  if (*code - first_code >= Count) {
    fail("{}: its header gives code {} for {}, but only {} to {} are known. Download it again.",
         source, *code, what, first_code, first_code + Count - 1);
  }
  return meanings[*code - first_code];
}

RopeSpec rope_from_fields(const Fields& fields, uint32_t head_size, bool pairs_neighbours) {
  RopeSpec rope{.values = head_size};
  rope.theta = fields.get(model_key::rope_theta, 10000);
  if (pairs_neighbours && fields.get(model_key::rope_factor, 1) != 1) {
    rope.scaling = RopeSpec::Scaling::llama3;
    rope.factor = fields.get(model_key::rope_factor);
    rope.low_frequency_factor = fields.get(model_key::rope_low_frequency);
    rope.high_frequency_factor = fields.get(model_key::rope_high_frequency);
    rope.original_context = fields.get(model_key::rope_original_context);
  }
  return rope;
}

ModelSpec spec_from_fields(const Fields& fields, const std::string& source) {
  using Activation = ModelSpec::Activation;
  ModelSpec spec{.family = family_from_fields(fields, source)};
  spec.layer_count = fields.get(model_key::layers);
  spec.width = fields.get(model_key::width);
  spec.expert_count = fields.get(model_key::experts);
  spec.active_expert_count = fields.get(model_key::active_experts);
  spec.ffn_width =
      fields.get(spec.expert_count > 0 ? model_key::expert_width : model_key::ffn_width);
  spec.head_count = fields.get(model_key::heads);
  spec.kv_head_count = fields.get(model_key::kv_heads);
  spec.head_size = fields.get(model_key::head_size);
  if (spec.head_size == 0 && spec.head_count != 0) spec.head_size = spec.width / spec.head_count;
  spec.vocabulary_size = fields.get(model_key::vocabulary);
  spec.trained_context = fields.get(model_key::context);
  spec.activation =
      decode_field(fields.find(model_key::activation), 0,
                   std::array{Activation::gelu_tanh, Activation::silu}, "the activation", source)
          .value_or(Activation::silu);
  spec.norm_epsilon = decode_field(fields.find(model_key::epsilon_code), 5,
                                   std::array{1e-5F, 1e-6F}, "the norm's epsilon", source)
                          .value_or(1e-5F);
  return spec;
}

}  // namespace

bool has_model_magic(const ByteSource& file) {
  const uint32_t magic = read_magic(file).value_or(0);
  return announces_pairs(magic) || announces_fixed_header(magic);
}

ModelHeader read_model_header(const ByteSource& file) {
  const Fields fields = read_model_fields(file);
  ModelHeader header{.spec = spec_from_fields(fields, file.name()),
                     .first_generation = !has_model_magic(file),
                     .size_bytes = fields.end()};
  header.weight_type = decode_field(fields.find(model_key::weight_type), 0, weight_types_by_code,
                                    "the weight type", file.name());
  // Qwen3 pairs a head's halves whatever the header says.
  header.rope_pairs_neighbours =
      header.spec.family == "llama" &&
      decode_field(fields.find(model_key::rope_type), 0, std::array{true, false, true},
                   "the kind of rope", file.name())
          .value_or(true);
  header.spec.rope = rope_from_fields(fields, header.spec.head_size, header.rope_pairs_neighbours);
  check_spec(header.spec, file.name());
  return header;
}

}  // namespace caravan::dllama
