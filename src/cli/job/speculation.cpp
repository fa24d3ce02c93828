#include "cli/job/speculation.h"

#include "base/ascii.h"
#include "cli/flags/model_flags.h"
#include "cli/terminal.h"
#include "engine/model_drafter.h"
#include "sched/ngram_drafter.h"

namespace caravan {

void add_speculation_flags(Flags& flags, SpeculationOptions& options) {
  using Kind = SpeculationOptions::Kind;
  flags.value(
      "--speculate", "off|ngram|MODEL",
      "Guesses tokens ahead, from the text or with a small model; the output is unchanged "
      "(default: off)",
      [&options](const std::string& text) {
        if (text.empty()) {
          fail_as(ErrorKind::usage, "--speculate got nothing. Give off, ngram or a model.");
        }
        const std::string word = ascii_lower(text);
        options.kind = word == "off" ? Kind::off : word == "ngram" ? Kind::ngram : Kind::model;
        options.model = text;
      });
  flags.number("--draft-max", "The most tokens guessed in one step (default: 7)",
               options.most_guesses, 1, max_draft_tokens);
}

Speculation::Speculation(const SpeculationOptions& options, Job& job) {
  using Kind = SpeculationOptions::Kind;
  if (options.kind == Kind::off) return;
  EngineOptions& engine = job.engine_options();
  engine.step_outputs = std::max(engine.step_outputs, engine.sequences + options.most_guesses);
  if (options.kind == Kind::ngram) {
    drafter_ = std::make_unique<NgramDrafter>();
    return;
  }
  auto drafter = std::make_unique<ModelDrafter>(open_model_with_notes({.name = options.model}),
                                                job.checkpoint(), engine);
  engine.reserved += drafter->memory();
  model_ = drafter.get();
  drafter_ = std::move(drafter);
}

void Speculation::load() {
  if (model_ == nullptr) return;
  ProgressBar bar;
  model_->load([&](Bytes done, Bytes total) { bar.show("loading the draft model", done, total); });
}

}  // namespace caravan
