#pragma once

#include <memory>
#include <string>

#include "cli/flags/flags.h"
#include "cli/job/job.h"
#include "sched/drafter.h"

namespace caravan {

class ModelDrafter;

struct SpeculationOptions {
  enum class Kind { off, ngram, model };
  Kind kind = Kind::off;
  std::string model;
  uint32_t most_guesses = 7;  ///< In one Step.
};

void add_speculation_flags(Flags& flags, SpeculationOptions& options);

/// The drafter that the flags ask for.
class Speculation {
 public:
  /// Before `Job::plan`, once the job's sequences are set: it makes room for the drafter.
  Speculation(const SpeculationOptions& options, Job& job);

  /// After `Job::plan`, and before the drafter is used.
  void load();
  /// Null if there is to be no speculation.
  Drafter* drafter() const { return drafter_.get(); }

 private:
  std::unique_ptr<Drafter> drafter_;
  ModelDrafter* model_ = nullptr;
};

}  // namespace caravan
