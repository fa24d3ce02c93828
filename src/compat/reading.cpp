#include "compat/reading.h"

#include <algorithm>

#include "base/ascii.h"
#include "compat/words.h"

namespace caravan::compat {
namespace {

bool looks_like_flag(const std::string& word) { return word.starts_with('-'); }

/// Cuts a command line's words into the phrases of one reading.
class PhraseReader {
 public:
  PhraseReader(Reading& reading, std::span<const std::string> words, const Surroundings& around)
      : reading_(reading), words_(words), around_(around) {}

  void read_all() {
    while (!words_.empty()) {
      const std::string word = take();
      reading_.phrases.push_back(looks_like_flag(word) ? read_flag(word)
                                                       : Phrase{Phrase::Kind::unknown, word});
    }
    find_bare_model();
    for (const Phrase& phrase : reading_.phrases) {
      if (phrase.kind == Phrase::Kind::unknown) ++reading_.misfits;
    }
  }

 private:
  std::string take() {
    const std::string& word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }

  bool next_is_value() const { return !words_.empty() && !looks_like_flag(words_.front()); }

  Phrase read_flag(const std::string& word) {
    const size_t equals = word.starts_with("--") ? word.find('=') : std::string::npos;
    const std::string typed = word.substr(0, equals);
    std::vector<std::string> values;
    if (equals != std::string::npos) values.push_back(word.substr(equals + 1));
    // llama.cpp and Python's programs take --top_k for --top-k.
    std::string name = typed;
    if (reading_.dialect != nullptr) std::ranges::replace(name, '_', '-');

    const OwnFlag* own = around_.find(reading_.command, name);
    const std::string first = !values.empty() ? values[0] : words_.empty() ? "" : words_.front();
    const Rule* rule = choose_rule(name, own, first);
    if (rule != nullptr && (values.empty() || rule->takes != Takes::nothing)) {
      take_values(rule->takes, values);
      return {Phrase::Kind::foreign, typed, values, rule};
    }
    if (own != nullptr && (values.empty() || own->takes_value)) {
      if (own->takes_value) take_values(Takes::value, values);
      return {Phrase::Kind::own, name, values};
    }
    if (values.empty() && next_is_value()) return {Phrase::Kind::unknown, word, {take()}};
    return {Phrase::Kind::unknown, word};
  }

  const Rule* choose_rule(const std::string& name, const OwnFlag* own, const std::string& value) {
    if (reading_.dialect == nullptr) return nullptr;
    const std::span<const Rule> rules = reading_.dialect->rules;
    const auto rule =
        std::ranges::find_if(rules, [&](const Rule& one) { return is_among(name, one.names); });
    if (rule == rules.end()) return nullptr;
    const bool is_recognised = rule->recognises != nullptr && rule->recognises(value, around_);
    if (is_recognised) ++reading_.recognised;
    if (own != nullptr) {
      const bool wins = is_recognised || (rule->wins_from && reading_.kinship >= *rule->wins_from);
      return wins ? &*rule : nullptr;
    }
    const bool is_for_another_command =
        rule->effect.kind == Effect::Kind::becomes &&
        around_.find(reading_.command, rule->effect.text) == nullptr;
    if (is_for_another_command || (rule->recognises != nullptr && !is_recognised)) {
      ++reading_.misfits;
    }
    return &*rule;
  }

  void take_values(Takes takes, std::vector<std::string>& values) {
    if (takes == Takes::words) {
      while (next_is_value()) values.push_back(take());
    }
    if (!values.empty() || words_.empty()) return;
    const bool is_switch = is_among(ascii_lower(words_.front()), "on,off,auto,true,false,0,1");
    if (takes == Takes::value || (takes == Takes::switch_or_not && is_switch)) {
      values.push_back(take());
    }
  }

  void find_bare_model() {
    if (reading_.mode == nullptr || !reading_.dialect->takes_bare_model) return;
    std::vector<Phrase>& phrases = reading_.phrases;
    const auto names_model = [](const Phrase& one) { return is_among(one.flag, "-m,--model"); };
    const auto bare =
        std::ranges::find_if(phrases, [](const Phrase& one) { return !looks_like_flag(one.flag); });
    if (bare != phrases.end() && std::ranges::none_of(phrases, names_model)) {
      *bare = {Phrase::Kind::own, "--model", {bare->flag}};
    }
  }

  Reading& reading_;
  std::span<const std::string> words_;
  const Surroundings& around_;
};

/// `word` is empty if the line starts with a flag.
std::vector<Reading> possible_readings(std::string_view program, const std::string& word,
                                       const Surroundings& surroundings) {
  std::vector<Reading> readings;
  for (const Dialect* dialect : dialects) {
    for (const Mode& mode : dialect->modes) {
      if (word != mode.word) continue;
      if (is_among(program, mode.programs)) return {{dialect, &mode, mode.command, Kinship::name}};
      if (dialect->only_for == nullptr) {
        readings.push_back({dialect, &mode, mode.command, Kinship::command});
      }
    }
  }
  const std::string command = word.empty() ? "run" : word;
  if (surroundings.commands.contains(command)) {
    readings.insert(readings.begin(), Reading{.command = command});
    for (const Dialect* dialect : dialects) {
      if (dialect->only_for == nullptr || command == dialect->only_for) {
        readings.push_back({dialect, nullptr, command});
      }
    }
  }
  return readings;
}

}  // namespace

Reading best_reading(std::string_view program, const std::vector<std::string>& arguments,
                     const Surroundings& surroundings) {
  const bool has_word = !arguments.empty() && !looks_like_flag(arguments[0]);
  if (has_word && arguments[0].empty()) return {};
  std::vector<Reading> readings = possible_readings(program.substr(program.rfind('/') + 1),
                                                    has_word ? arguments[0] : "", surroundings);
  if (readings.empty()) return {};
  for (Reading& reading : readings) {
    PhraseReader(reading, std::span(arguments).subspan(has_word ? 1 : 0), surroundings).read_all();
  }
  return *std::ranges::min_element(readings, {}, [](const Reading& reading) {
    return std::pair(reading.misfits, -reading.recognised);
  });
}

}  // namespace caravan::compat
