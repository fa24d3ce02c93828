#include "sample/schema/numbers.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "sample/grammar/regex_automaton.h"

namespace caravan::grammar {
namespace {

struct NumberSoFar {
  enum class Part : uint8_t { start, whole, fraction };
  Part part = Part::start;
  bool is_negative = false;
  uint32_t count = 0;
  int order = 0;
  auto operator<=>(const NumberSoFar&) const = default;
};

// `step(number, digit or point)` updates it, and says whether it can go on.
template <class Step, class Accepts>
Automaton number_automaton(const Step& step, const Accepts& accepts, Effort& effort) {
  using Part = NumberSoFar::Part;
  constexpr std::u32string_view symbols = U"-.0123456789";
  std::vector<NumberSoFar> states(1);
  std::map<NumberSoFar, uint32_t> numbers{{states[0], 0}};
  Automaton automaton;
  automaton.states.clear();
  while (automaton.states.size() < states.size()) {
    effort.spend(Automaton::state_effort + symbols.size() * Automaton::edge_effort);
    const NumberSoFar from = states[automaton.states.size()];
    Automaton::State& state = automaton.states.emplace_back();
    state.accepts = from.part != Part::start && accepts(from);
    for (const char32_t symbol : symbols) {
      if ((symbol == '-' && from.part != Part::start) ||
          (symbol == '.' && from.part != Part::whole))
        continue;
      NumberSoFar to = from;
      if (symbol == '-') to.is_negative = true;
      if (symbol != '-' && !step(to, static_cast<char>(symbol))) continue;
      to.part = symbol == '.' ? Part::fraction : std::max(to.part, Part::whole);
      const auto [entry, is_new] = numbers.try_emplace(to, states.size());
      if (is_new) states.push_back(to);
      state.add_edge({symbol, symbol}, entry->second);
    }
  }
  return automaton;
}

std::array<Automaton, 3> make_writable_numbers() {
  Effort effort;
  std::string decimals = R"(-?(0\.\d{1,15})";
  for (int whole = 1; whole < 15; ++whole) {
    decimals += fmt::format(R"(|[1-9]\d{{{}}}\.\d{{1,{}}})", whole - 1, 15 - whole);
  }
  decimals += ")";
  const std::string integers = R"(0|-?[1-9]\d{0,18})";
  const auto without = [&](const std::string& pattern, const char* unwanted) {
    return combine(regex_automaton(pattern, effort), SetOperation::only_first,
                   regex_automaton(unwanted, effort), effort);
  };
  return {regex_automaton(integers, effort), without(decimals, R"(.*\.0*)"),
          without(integers + "|" + decimals, R"(-0\.0*)")};
}

}  // namespace

std::string plain_decimal(const Json& number) {
  if (number.is_number_integer()) return number.dump();
  std::array<char, 400> text{};
  const double value = number.get<double>() + 0.0;  // Turns −0 into 0.
  return {
      text.data(),
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed).ptr};
}

Automaton numbers_beyond(std::string_view bound, bool above, bool or_equal, Effort& effort) {
  const bool is_negative = bound.starts_with('-');
  bound.remove_prefix(is_negative ? 1 : 0);
  const std::string_view whole = bound.substr(0, bound.find('.'));
  const std::string_view fraction = bound.substr(std::min(whole.size() + 1, bound.size()));

  // `order` compares the magnitudes as far as `count` digits of the present part.
  const auto step = [&](NumberSoFar& number, char symbol) {
    const bool in_fraction = number.part == NumberSoFar::Part::fraction;
    const std::string_view digits = in_fraction ? fraction : whole;
    if (symbol == '.') {
      if (number.count < whole.size()) number.order = -1;
      number.count = 0;
    } else if (number.count < digits.size()) {
      if (number.order == 0) number.order = std::clamp(symbol - digits[number.count], -1, 1);
      ++number.count;
    } else if (!in_fraction || (number.order == 0 && symbol != '0')) {
      number.order = 1;
    }
    return true;
  };
  const auto accepts = [&](NumberSoFar number) {
    if (number.is_negative != is_negative) return above == is_negative;
    if (number.part == NumberSoFar::Part::whole) step(number, '.');
    if (number.order == 0 && number.count < fraction.size()) number.order = -1;
    return number.order == 0 ? or_equal : ((number.order > 0) != is_negative) == above;
  };
  return number_automaton(step, accepts, effort);
}

Automaton multiples_of(uint32_t divisor, Effort& effort) {
  // `count` is the remainder.
  const auto step = [divisor](NumberSoFar& number, char symbol) {
    number.is_negative = false;
    if (number.part == NumberSoFar::Part::fraction) return symbol == '0';
    if (symbol == '.') return number.count == 0;
    number.count = (number.count * 10 + (symbol - '0')) % divisor;
    return true;
  };
  return number_automaton(
      step, [](const NumberSoFar& number) { return number.count == 0; }, effort);
}

Automaton numbers_equal_to(std::span<const std::string> numbers, Effort& effort) {
  std::string pattern = "[]";
  for (const std::string& number : numbers) {
    const size_t point = number.find('.');
    pattern += point == std::string::npos
                   ? fmt::format(R"(|{}(\.0+)?)", number)
                   : fmt::format(R"(|{}\{}0*)", number.substr(0, point), number.substr(point));
  }
  return regex_automaton(pattern, effort, RegexScope::whole_text,
                         "a JSON Schema's list of numbers");
}

const Automaton& writable_numbers(bool integers, bool fractions) {
  static const std::array<Automaton, 3> sets = make_writable_numbers();
  return sets[integers && fractions ? 2 : fractions ? 1 : 0];
}

}  // namespace caravan::grammar
