#pragma once

#include <span>

#include "compat/line.h"

// What an engine's tables are made of.

namespace caravan::compat {

enum class Takes {
  nothing,
  value,
  words,          ///< All up to the next flag. The effect comes once for each.
  switch_or_not,  ///< The next word, if that is like `on`, `false` or `auto`.
};

struct Effect {
  enum class Kind { becomes, noted, refused, kept, calls };
  Kind kind;
  const char* text = nullptr;
  void (*function)(Line&, const Given&) = nullptr;
};

/// It is this flag of Caravan's, with the same value.
constexpr Effect becomes(const char* flag) { return {Effect::Kind::becomes, flag}; }
/// It changes no output and means nothing here, for this reason.
constexpr Effect noted(const char* reason) { return {Effect::Kind::noted, reason}; }
/// It would change the output.
constexpr Effect refused(const char* advice) { return {Effect::Kind::refused, advice}; }
/// It waits for the dialect's `settle`, under the rule's first name.
inline constexpr Effect kept{Effect::Kind::kept};
constexpr Effect calls(void (*function)(Line&, const Given&)) {
  return {Effect::Kind::calls, nullptr, function};
}

/// A rule yields to Caravan's flag of the same name, unless it has `wins_from` or `recognises`. So
/// a flag that Caravan gains passes through with no change here.
struct Rule {
  const char* names;  ///< With commas between.
  Takes takes;
  Effect effect;
  std::optional<Kinship> wins_from = std::nullopt;
  /// Whether the value is one that only this engine gives to a flag of this name.
  bool (*recognises)(const std::string& value, const Surroundings&) = nullptr;
};

/// One of an engine's commands.
struct Mode {
  const char* programs;  ///< With commas between.
  const char* word;      ///< The first argument; empty if it starts with its flags.
  const char* command;   ///< Caravan's.
  /// Caravan's flags for the engine's defaults, and for those that hold only under its name.
  const char* defaults = "";
  const char* named_defaults = "";
};

struct Dialect {
  const char* engine;
  std::span<const Mode> modes;
  std::span<const Rule> rules;
  void (*settle)(Line&) = nullptr;  ///< Runs after all rules.
  bool takes_bare_model = false;    ///< In its modes, the model needs no flag.
  /// If set, it counts only under its program's name or after this command of Caravan's, because
  /// its flags would be mistaken for others.
  const char* only_for = nullptr;
};

extern const Dialect llama_cpp_dialect;
extern const Dialect rpc_server_dialect;
extern const Dialect dllama_dialect;
extern const Dialect mlc_dialect;
extern const Dialect aphrodite_dialect;

/// Of equal readings the first wins, so the engine that shares Caravan's defaults leads.
inline constexpr const Dialect* dialects[] = {&llama_cpp_dialect, &dllama_dialect, &mlc_dialect,
                                              &aphrodite_dialect, &rpc_server_dialect};

}  // namespace caravan::compat
