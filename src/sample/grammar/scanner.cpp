#include "sample/grammar/scanner.h"

#include <algorithm>
#include <charconv>

#include "base/utf8.h"
#include "sample/grammar/character_set.h"
#include "sample/grammar/limits.h"

namespace caravan::grammar {

Scanner::Scanner(std::string_view text, std::string what)
    : text_(text), rest_(text), what_(std::move(what)) {
  if (text.size() > max_grammar_text.count) {
    fail("{} has {} bytes, but at most {} are read. Shorten it.", what_, text.size(),
         max_grammar_text.count);
  }
}

bool Scanner::at_one_of(std::string_view bytes) const {
  return !at_end() && bytes.find(rest_[0]) != std::string_view::npos;
}

bool Scanner::take(std::string_view word) {
  if (!rest_.starts_with(word)) return false;
  rest_.remove_prefix(word.size());
  return true;
}

std::string_view Scanner::take_while(std::string_view bytes) {
  const std::string_view run = rest_.substr(0, rest_.find_first_not_of(bytes));
  rest_.remove_prefix(run.size());
  return run;
}

void Scanner::expect(std::string_view word) {
  if (!take(word)) refuse(fmt::format("expected {}", word));
}

char32_t Scanner::character() {
  if (at_end()) refuse("a quote, bracket or escape is left open");
  const Utf8Character next = first_character(rest_);
  if (next.state != Utf8Character::State::valid) refuse("this is not UTF-8; save it as that");
  rest_.remove_prefix(next.length);
  return next.code;
}

char32_t Scanner::hexadecimal(size_t digits) {
  uint32_t code = 0;
  const char* end = rest_.data() + std::min(digits, rest_.size());
  const auto result = std::from_chars(rest_.data(), end, code, 16);
  if (digits > rest_.size() || result.ec != std::errc() || result.ptr != end ||
      code > last_character) {
    refuse("expected a character's number in hexadecimal digits");
  }
  rest_.remove_prefix(digits);
  return code;
}

std::optional<uint32_t> Scanner::count() {
  take_while(" ");
  std::optional<uint32_t> value;
  for (const char digit : take_while("0123456789")) {
    value = value.value_or(0) * 10 + (digit - '0');
    if (*value > max_grammar_repeats) {
      refuse(fmt::format("a repetition counts to at most {}", max_grammar_repeats));
    }
  }
  take_while(" ");
  return value;
}

std::optional<Repetition> Scanner::repetition() {
  if (take("*")) return Repetition{0, UINT32_MAX};
  if (take("+")) return Repetition{1, UINT32_MAX};
  if (take("?")) return Repetition{0, 1};
  const std::string_view before = rest_;
  if (!take("{")) return std::nullopt;
  const std::optional<uint32_t> least = count();
  const std::optional<uint32_t> most = take(",") ? count() : least;
  if ((!least && !most) || !take("}")) {
    rest_ = before;
    return std::nullopt;
  }
  const Repetition counts{least.value_or(0), most.value_or(UINT32_MAX)};
  if (counts.least > counts.most) refuse("a repetition's smaller count must come first");
  return counts;
}

void Scanner::check_depth(uint32_t depth) const {
  if (depth > max_grammar_nesting)
    refuse(fmt::format("groups nest at most {} deep", max_grammar_nesting));
}

void Scanner::refuse(std::string_view problem) const {
  const std::string_view before = text_.substr(0, text_.size() - rest_.size());
  fail("{}, line {}, column {} ({}): {}.", what_, std::ranges::count(before, '\n') + 1,
       before.size() - (before.rfind('\n') + 1) + 1,
       at_end() ? "at its end" : fmt::format("before \"{}\"", printable(rest_, 20)), problem);
}

}  // namespace caravan::grammar
