#pragma once

// The algorithms of Python's `str`. Positions are in bytes, and every byte keeps its author.

#include "text/jinja/value.h"

namespace caravan::jinja {

inline constexpr size_t not_found = std::string_view::npos;

enum class Side : uint8_t { left, right, both };

/// Both take linear time.
size_t find_first(std::string_view text, std::string_view part, size_t from = 0);
size_t find_last(std::string_view text, std::string_view part);

/// Where the run of characters that `belongs` accepts, starting at `from`, ends.
size_t skip_forward(std::string_view text, size_t from, FunctionRef<bool(char32_t)> belongs);
/// Where such a run, ending at `end`, begins.
size_t skip_backward(std::string_view text, size_t end, FunctionRef<bool(char32_t)> belongs);

/// Strips white space if `characters` is None.
Text strip(const Text& text, const Value& characters, Side side = Side::both);
/// Cuts at runs of white space if `separator` is None; at most `limit` times, counted from
/// `side`, unless that is negative. The parts are strings of the same kind as `string`.
Values split(const Value& string, const Value& separator, int64_t limit, Side side);
Values split_lines(const Value& string, bool keep_ends);
Text replace(const Text& text, std::string_view old, const Text& replacement, int64_t limit);
Text join(const Values& strings, const Text& separator);
/// Adds `fill` at `side` until there are `width` characters.
Text pad(const Text& text, int64_t width, const Text& fill, Side side);
/// A string as it is, or that number of spaces.
Text indentation(const Value& width);

}  // namespace caravan::jinja
