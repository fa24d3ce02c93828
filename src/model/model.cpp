#include "model/model.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/utf8.h"
#include "model/families/families.h"

namespace caravan {
namespace {

struct Family {
  std::string_view name;
  Program (*describe)(Description&);
  bool usually_biased = false;
};

constexpr auto families = std::to_array<Family>({
    {"llama", describe_llama},
    {"qwen2", describe_llama},
    {"phi3", describe_llama},
    {"qwen3", describe_qwen3},
    {"qwen3moe", describe_qwen3},
    {"gemma2", describe_gemma2},
    {"gemma3", describe_gemma3},
    {"gptneox", describe_gpt_neox, true},
    {"gpt2", describe_gpt2, true},
    {"gpt-oss", describe_gpt_oss, true},
    {"smollm3", describe_smollm3},
});

std::string shape_text(uint32_t matrices, uint32_t rows, uint32_t columns) {
  return fmt::format("{}{} × {}", matrices == 1 ? "" : fmt::format("{} × ", matrices), rows,
                     columns);
}

void check_shape(const Checkpoint& checkpoint, const Tensor& found, const TensorRequest& wanted) {
  // Experts' biases may be a row of each matrix or the rows of one: they are read alike.
  const bool same_rows = wanted.rows == 1
                             ? found.total_rows() == wanted.matrices
                             : found.rows == wanted.rows && found.matrices == wanted.matrices;
  if (!same_rows || found.columns != wanted.columns) {
    fail(
        "{}: the tensor {} is {}, but the model's sizes call for {}. Its files do not belong "
        "together; download it again.",
        checkpoint.source, wanted.name, shape_text(found.matrices, found.rows, found.columns),
        shape_text(wanted.matrices, wanted.rows, wanted.columns));
  }
}

}  // namespace

Program describe_model(const ModelSpec& spec, const ProgramOptions& options, TensorLookup lookup) {
  std::string names;
  for (const Family& family : families) {
    if (family.name == spec.family) {
      ProgramBuilder builder(std::move(lookup), options.quantize_activations);
      Description description(builder, spec, options.context);
      return family.describe(description);
    }
    names += fmt::format("{}{}", names.empty() ? "" : ", ", family.name);
  }
  fail("the model family \"{}\" is not supported. Choose a model of one of these: {}.",
       printable(spec.family), names);
}

bool layers_usually_have_biases(const ModelSpec& spec) {
  const auto* family = std::ranges::find(families, spec.family, &Family::name);
  return family != families.end() && family->usually_biased;
}

Program build_program(const Checkpoint& checkpoint, const ProgramOptions& options) {
  if (checkpoint.spec.family.empty()) {
    fail("{} is a vocabulary without a model. Only `tokenize` and `inspect` can use it.",
         checkpoint.source);
  }
  if (checkpoint.tensors.empty()) {
    fail("{} has no weights. Give the whole model, or try its shape with `bench --random-weights`.",
         checkpoint.source);
  }
  std::set<std::string> used;
  Program program = describe_model(
      checkpoint.spec, options, [&](const TensorRequest& request) -> std::optional<WeightType> {
        const auto found = checkpoint.tensors.find(request.name);
        if (found == checkpoint.tensors.end()) {
          if (!request.required) return std::nullopt;
          fail("{} lacks the tensor {}. Download it again.", checkpoint.source, request.name);
        }
        check_shape(checkpoint, found->second, request);
        used.insert(request.name);
        return found->second.type;
      });
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (!used.contains(name)) {
      fail(
          "{} has the tensor {}, which a {} model of {} layers does not use. This variant is not "
          "supported.",
          checkpoint.source, printable(name), checkpoint.spec.family, checkpoint.spec.layer_count);
    }
  }
  return program;
}

uint32_t default_context(const ModelSpec& spec) {
  const uint32_t context = std::min(spec.trained_context, 8192U);
  return spec.rope.scaling == RopeSpec::Scaling::long_rope
             ? std::min(context, spec.rope.original_context)
             : context;
}

}  // namespace caravan
