#include <nlohmann/json.hpp>

#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/flags/model_flags.h"
#include "model/model.h"
#include "model/random_weights.h"

namespace caravan {
namespace {

void describe_spec(const ModelSpec& spec, Json& facts) {
  facts.update({{"family", spec.family},
                {"layers", spec.layer_count},
                {"width", spec.width},
                {"ffn_width", spec.ffn_width},
                {"heads", spec.head_count},
                {"kv_heads", spec.kv_head_count},
                {"head_size", spec.head_size},
                {"vocabulary_size", spec.vocabulary_size},
                {"context", spec.trained_context},
                {"tied_output", spec.tied_output}});
  if (spec.expert_count > 0) {
    facts.update({{"experts", spec.expert_count}, {"active_experts", spec.active_expert_count}});
  }
}

uint64_t count_parameters(const Checkpoint& checkpoint) {
  uint64_t count = 0;
  for (const auto& [name, tensor] : checkpoint.tensors)
    count += tensor.total_rows() * tensor.columns;
  return count;
}

void describe_weights(const Checkpoint& checkpoint, bool list_tensors, Json& facts) {
  if (checkpoint.tensors.empty()) {
    facts["parameters"] = count_parameters(with_random_weights(checkpoint));
    return;
  }
  // Building the Program is what checks every tensor against the hyperparameters.
  build_program(checkpoint, {default_context(checkpoint.spec)});
  Bytes total;
  std::map<std::string, uint32_t> types;
  Json list = Json::array();
  for (const auto& [name, tensor] : checkpoint.tensors) {
    total += tensor.size();
    ++types[std::string(info(tensor.type).name)];
    list.push_back({{"name", name},
                    {"type", info(tensor.type).name},
                    {"shape", {tensor.matrices, tensor.rows, tensor.columns}}});
  }
  facts.update({{"parameters", count_parameters(checkpoint)},
                {"weight_bytes", total.count},
                {"tensor_types", types}});
  if (list_tensors) facts["tensors"] = std::move(list);
}

std::string fact_text(const std::string& key, const Json& value) {
  if (key.ends_with("_bytes")) return to_string(Bytes{value.get<uint64_t>()});
  if (value.is_string()) return printable(value.get<std::string>(), 1024);
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (!value.is_structured()) return to_json_text(value);
  std::string text;
  for (const auto& item : value.items()) {
    text += value.is_array() ? "\n  " + to_json_text(item.value())
                             : fmt::format("{}{} {}", text.empty() ? "" : ", ",
                                           to_json_text(item.value()), item.key());
  }
  return text;
}

struct InspectCommand {
  ModelRequest model;
  bool list_tensors = false;
};

void declare(Flags& flags, InspectCommand& inspect) {
  add_model_flags(flags, inspect.model);
  flags.toggle("--tensors", "Lists every tensor", inspect.list_tensors);
}

void execute(const InspectCommand& command, const Output& output) {
  const Checkpoint checkpoint = open_model_with_notes(command.model);
  const bool has_model = !checkpoint.spec.family.empty();
  Json facts = {{"source", checkpoint.source}, {"format", checkpoint.format}};
  if (has_model) {
    describe_spec(checkpoint.spec, facts);
    describe_weights(checkpoint, command.list_tensors, facts);
  }
  if (checkpoint.read_tokenizer) {
    const Tokenizer tokenizer = has_model ? tokenizer_of(checkpoint) : checkpoint.read_tokenizer();
    facts["tokenizer_size"] = tokenizer.size();
    facts["chat_template"] = !tokenizer.settings().chat_template.empty();
  }
  for (const auto& fact : facts.items()) {
    std::string label = fact.key();
    std::ranges::replace(label, '_', ' ');
    output.text(fmt::format("{:<17}{}\n", label, fact_text(fact.key(), fact.value())));
  }
  output.result(facts);
}

}  // namespace

Action declare_inspect(Flags& flags) {
  return make_action<InspectCommand>(flags, declare, execute);
}

}  // namespace caravan
