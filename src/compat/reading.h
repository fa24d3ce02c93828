#pragma once

#include "compat/dialect.h"

namespace caravan::compat {

/// A flag with its values, or a word that belongs to none.
struct Phrase {
  enum class Kind { own, foreign, unknown };
  Kind kind;
  std::string flag;  ///< As typed; for an `own` one, as Caravan spells it.
  std::vector<std::string> values;
  const Rule* rule = nullptr;  ///< For a `foreign` one.
};

/// One way to understand a command line.
struct Reading {
  const Dialect* dialect = nullptr;  ///< Null for Caravan's own.
  const Mode* mode = nullptr;        ///< Null if it only borrows flags.
  std::string command;
  Kinship kinship = Kinship::flags;

  std::vector<Phrase> phrases;
  int misfits = 0;     ///< Phrases that it does not explain.
  int recognised = 0;  ///< Values that point to this dialect.
};

/// The one that explains most. Of equals, Caravan's own comes first, then an engine's command, then
/// borrowed flags.
Reading best_reading(std::string_view program, const std::vector<std::string>& arguments,
                     const Surroundings& surroundings);

}  // namespace caravan::compat
