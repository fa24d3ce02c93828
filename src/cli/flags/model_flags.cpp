#include "cli/flags/model_flags.h"

#include "cli/terminal.h"
#include "formats/recipe.h"

namespace caravan {

Flag& add_model_name(Flags& flags, std::string& name) {
  return flags
      .text("-m,--model", "MODEL", "A file, a folder, or owner/repo[:TYPE] on Hugging Face", name)
      .required();
}

Flag& add_model_flags(Flags& flags, ModelRequest& model) {
  add_model_name(flags, model.name);
  flags.text("--tokenizer", "PATH", "A tokenizer to use in place of the model's own",
             model.tokenizer);
  return flags.value(
      "--quantize", "TYPE", "Quantizes float weights: q4_0, q4_k_m, q8_0, ... or none",
      [&model](const std::string& text) {
        model.quantize = recipe_names()[parse_choice("--quantize", text, recipe_names())];
      });
}

void add_random_weights_flag(Flags& flags, ModelRequest& model) {
  flags.toggle("--random-weights",
               "Fills the model's shape, even a bare config.json's, with seeded weights",
               model.random_weights);
}

HubName hub_name_in(const std::string& text) {
  if (const std::optional<HubName> name = parse_hub_name(text)) return *name;
  fail_as(ErrorKind::usage,
          "\"{}\" is not a name on Hugging Face. Give owner/repo or owner/repo:Q4_K_M.",
          printable(text));
}

Checkpoint open_model_with_notes(const ModelRequest& request) {
  const auto note = [](size_t matrices) {
    print_note(
        fmt::format("note: {} matrices are quantized already, and stay so. To change their type, "
                    "start from the float model.",
                    matrices));
  };
  return open_model(request, {download_progress(), note});
}

}  // namespace caravan
