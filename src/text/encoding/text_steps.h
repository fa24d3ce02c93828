#pragma once

// What happens to text before it is merged into tokens. Every normalizer and pre-tokenizer of every
// file format comes down to a list of these steps.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/function_ref.h"
#include "text/encoding/character_map.h"
#include "text/encoding/regex.h"
#include "text/encoding/unicode.h"

namespace caravan {

inline constexpr size_t max_text_steps = 64;
/// How many times longer the steps may make a text. NFKC and then GPT-2's alphabet can reach 22.
inline constexpr size_t max_text_growth = 32;

/// Cuts a piece at the matches of a pattern. No token spans a cut.
struct SplitStep {
  /// What becomes of a match.
  enum class Behavior { isolated, removed, merged_with_previous, merged_with_next, contiguous };

  Regex pattern;
  Behavior behavior = Behavior::isolated;
  bool invert = false;  ///< What lies between the matches takes their place.
};

struct ReplaceStep {
  Regex pattern;
  std::string replacement;
};

struct PrefixStep {
  std::string prefix;
  bool only_at_start = false;   ///< Of the whole text, and so not after an added token.
  bool unless_present = false;  ///< Not if the piece already starts with it.
};

struct LowercaseStep {};

/// Writes each byte in GPT-2's alphabet.
struct SpellBytesStep {};

using TextStep = std::variant<SplitStep, ReplaceStep, PrefixStep, UnicodeForm, LowercaseStep,
                              CharacterMap, SpellBytesStep>;

/// Puts SentencePiece's mark in the place of each space.
TextStep mark_spaces_step();

struct TextPiece {
  std::string_view text;
  bool at_start = true;  ///< Whether the whole text starts here.
};

/// Passes `piece` through the steps and hands on what comes out, in order and never empty. Fails,
/// naming `source`, if the text grows beyond the limit.
void run_text_steps(std::span<const TextStep> steps, TextPiece piece, const std::string& source,
                    FunctionRef<void(std::string_view)> emit);

}  // namespace caravan
