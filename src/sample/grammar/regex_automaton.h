#pragma once

#include "sample/grammar/automaton.h"
#include "sample/grammar/regex_parser.h"

namespace caravan::grammar {

/// The texts that a regular expression matches; see `parse_regex`.
Automaton regex_automaton(std::string_view pattern, Effort& effort,
                          RegexScope scope = RegexScope::whole_text,
                          std::string what = "the regular expression");

}  // namespace caravan::grammar
