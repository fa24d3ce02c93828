#include "compat/translate.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "compat/reading.h"
#include "compat/slips.h"
#include "compat/words.h"

namespace caravan::compat {
namespace {

void assume_all(Line& line, std::string_view defaults) {
  const std::vector<std::string> words = split(defaults, " ");
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& flag = words[i];
    const bool has_value = i + 1 < words.size() && !words[i + 1].starts_with("--");
    line.assume(flag, has_value ? std::optional(words[++i]) : std::nullopt);
  }
}

void apply_rule(Line& line, const Rule& rule, const Given& given) {
  const Effect& effect = rule.effect;
  switch (effect.kind) {
    case Effect::Kind::becomes:
      return line.add(given, effect.text,
                      rule.takes == Takes::nothing ? std::nullopt : std::optional(given.value));
    case Effect::Kind::noted: return line.note_no_effect(given, effect.text);
    case Effect::Kind::refused: given.refuse(effect.text);
    case Effect::Kind::kept: return line.keep(split(rule.names, ",")[0], given);
    case Effect::Kind::calls: return effect.function(line, given);
  }
}

void add_phrase(Line& line, const Phrase& phrase) {
  const OwnFlag* own = line.surroundings.find(line.command, phrase.flag);
  const bool needs_value = phrase.rule != nullptr ? phrase.rule->takes == Takes::value ||
                                                        phrase.rule->takes == Takes::words
                                                  : own != nullptr && own->takes_value;
  if (needs_value && phrase.values.empty()) {
    fail_as(ErrorKind::usage, "{} needs a value. Give one after it.", phrase.flag);
  }
  if (phrase.rule == nullptr) {
    line.pass(phrase.flag, phrase.values.empty() ? std::nullopt : std::optional(phrase.values[0]));
    return;
  }
  if (phrase.values.empty()) apply_rule(line, *phrase.rule, {phrase.flag, ""});
  for (const std::string& value : phrase.values) {
    apply_rule(line, *phrase.rule, {phrase.flag, value});
  }
}

// Whoever typed `caravan` did not ask for another command, or for other defaults.
std::optional<std::string> explain_guess(const Line& line, const Dialect& dialect,
                                         const std::string& first_argument) {
  const std::vector<std::string> assumed = line.assumed_words();
  const std::string typed_command = first_argument.starts_with('-') ? "run" : first_argument;
  if (line.kinship == Kinship::name || (assumed.empty() && line.command == typed_command)) {
    return std::nullopt;
  }
  return fmt::format("this is a command line of {}, so it means `caravan {}{}{}`.", dialect.engine,
                     line.command, assumed.empty() ? "" : " ", fmt::join(assumed, " "));
}

}  // namespace

Translation translate(std::string_view program, const std::vector<std::string>& arguments,
                      const Surroundings& surroundings) {
  const Reading reading = best_reading(program, arguments, surroundings);
  const auto asks_for_help = [](const Phrase& one) { return is_among(one.flag, "-h,--help"); };
  if (std::ranges::none_of(reading.phrases, asks_for_help)) {
    refuse_one_dash_slips(reading, surroundings);
  }
  if (reading.dialect == nullptr) return {arguments};
  for (const Phrase& phrase : reading.phrases) {
    if (phrase.flag == "--version") return {{"--version"}};
    if (asks_for_help(phrase)) return {{reading.command, "--help"}};
  }

  Line line(surroundings, reading.command, reading.kinship);
  if (reading.mode != nullptr) assume_all(line, reading.mode->defaults);
  if (reading.kinship == Kinship::name) assume_all(line, reading.mode->named_defaults);
  for (const Phrase& phrase : reading.phrases) add_phrase(line, phrase);
  if (reading.dialect->settle != nullptr) reading.dialect->settle(line);

  Translation translation = line.finish();
  if (const auto guess =
          explain_guess(line, *reading.dialect, arguments.empty() ? "" : arguments[0])) {
    translation.notes.insert(translation.notes.begin(), *guess);
  }
  return translation;
}

}  // namespace caravan::compat
