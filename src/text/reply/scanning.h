#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

// For reading a text of which only the start has arrived.

namespace caravan {

constexpr bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

constexpr std::string_view trim_start(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return text;
}

constexpr std::string_view trim_end(std::string_view text) {
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

enum class Match { no, maybe, yes };

/// Whether `text` starts with `mark`, or may yet.
constexpr Match match_start(std::string_view text, std::string_view mark) {
  if (text.starts_with(mark)) return Match::yes;
  return mark.starts_with(text) ? Match::maybe : Match::no;
}

struct MarkPlace {
  size_t before = 0;      ///< So many bytes are surely no part of a mark.
  std::string_view mark;  ///< The one that follows them; empty if none has arrived whole.
};

/// Finds the first of the marks, none of which may start with another.
constexpr MarkPlace find_mark(std::string_view text,
                              std::initializer_list<std::string_view> marks) {
  for (size_t at = 0; at < text.size(); ++at) {
    for (const std::string_view mark : marks) {
      const Match match = text[at] == mark.front() ? match_start(text.substr(at), mark) : Match::no;
      if (match != Match::no) return {at, match == Match::yes ? mark : std::string_view()};
    }
  }
  return {text.size(), {}};
}

/// Finds where a JSON object, array or string ends, without checking what is inside.
class JsonExtent {
 public:
  /// `depth` is the number of objects and arrays that are open already.
  explicit JsonExtent(uint32_t depth = 0) : depth_(depth) {}

  /// How much of this next part of the text belongs to the value.
  size_t feed(std::string_view text) {
    size_t used = 0;
    while (used < text.size() && !ended_) step(text[used++]);
    return used;
  }
  bool ended() const { return ended_; }

 private:
  void step(char c) {
    if (escaped_) {
      escaped_ = false;
    } else if (c == '"') {
      in_string_ = !in_string_;
    } else if (in_string_) {
      escaped_ = c == '\\';
    } else if (c == '{' || c == '[') {
      ++depth_;
    } else if (c == '}' || c == ']') {
      depth_ -= depth_ > 0 ? 1 : 0;
    }
    ended_ = depth_ == 0 && !in_string_;
  }

  uint32_t depth_;
  bool in_string_ = false;
  bool escaped_ = false;
  bool ended_ = false;
};

}  // namespace caravan
