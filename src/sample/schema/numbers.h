#pragma once

#include "base/json.h"
#include "sample/grammar/automaton.h"

// Sets of numbers, as automata over their decimal digits. Numbers are written without an exponent;
// those given here also without needless zeros.

namespace caravan::grammar {

inline constexpr uint32_t max_divisor = 1000;

/// A number as the functions below take it.
std::string plain_decimal(const Json& number);

Automaton numbers_beyond(std::string_view bound, bool above, bool or_equal, Effort& effort);
Automaton multiples_of(uint32_t divisor, Effort& effort);
/// With any number of zeros after the point.
Automaton numbers_equal_to(std::span<const std::string> numbers, Effort& effort);

/// What a model may write: at most 19 digits, or 15 with a point, so that a reader that rounds to a
/// double still finds the number on the same side of every bound.
const Automaton& writable_numbers(bool integers, bool fractions);

}  // namespace caravan::grammar
