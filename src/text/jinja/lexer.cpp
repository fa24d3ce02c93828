#include "text/jinja/lexer.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "text/encoding/unicode.h"
#include "text/jinja/numbers.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"
#include "text/jinja/unicode.h"

namespace caravan::jinja {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view hex_digits = "0123456789abcdefABCDEF";

/// Every line end becomes LF, and the last one goes.
std::string normalize_source(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) text += source[i] == '\r' ? '\n' : source[i];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

/// Another encoding would change the prompt unseen. UTF-16 without its mark shows by its zeros.
void require_utf8(std::string_view source, uint32_t& line) {
  const std::string_view good =
      source.substr(0, std::min(valid_utf8_length(source), source.find('\0')));
  if (good.size() == source.size()) return;
  line += static_cast<uint32_t>(std::ranges::count(good, '\n'));
  fail("this is not text in UTF-8; save it as that");
}

/// Appends what the escape at the start of `rest`, after its backslash, means; gives its length.
size_t append_escape(std::string& value, std::string_view rest) {
  const Character first = character_at(rest, 0);
  if (rest[0] == '\n') return 1;
  if (const size_t named = std::string_view("\\'\"abfnrtv").find(rest[0]); named != not_found) {
    value += "\\'\"\a\b\f\n\r\t\v"[named];
    return 1;
  }
  if (const size_t octal = std::min(rest.substr(0, 3).find_first_not_of("01234567"), size_t{3})) {
    append_utf8(value, static_cast<char32_t>(parse_integer(rest.substr(0, octal), 8).value_or(0)));
    return octal;
  }
  if (rest[0] == 'N') fail("escapes by a character's name are not supported");
  const size_t count = rest[0] == 'x' ? 2 : rest[0] == 'u' ? 4 : rest[0] == 'U' ? 8 : 0;
  if (count == 0) {
    value += first.code < 0x80 ? std::string{'\\', rest[0]} : escape_sequence(first.code);
    return first.end;
  }
  const std::string_view digits = rest.substr(1, count);
  const int64_t code = parse_integer(digits, 16).value_or(0);
  if (digits.size() < count || digits.find_first_not_of(hex_digits) != not_found ||
      code > 0x10FFFF) {
    fail("the escape '\\{}' is malformed", printable(rest.substr(0, count + 1)));
  }
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  append_utf8(value, surrogate ? replacement_character : static_cast<char32_t>(code));
  return count + 1;
}

class Lexer {
 public:
  Lexer(std::string_view source, uint32_t& line) : source_(source), line_(line) {}

  MeteredVector<Token> run() {
    for (size_t tag = next_tag(); tag != not_found; tag = next_tag()) {
      read_verbatim_until_tag(tag);
      if (const size_t raw_end = end_of_lone_word(tag, "raw"); raw_end != not_found) {
        read_raw(raw_end);
      } else if (source_[tag + 1] == '#') {
        skip_comment();
      } else {
        read_tag(source_[tag + 1] == '%');
      }
    }
    emit(Type::verbatim, source_.size());
    emit(Type::end, at_);
    return std::move(tokens_);
  }

 private:
  using Type = Token::Type;

  bool has(size_t at, std::string_view choices) const {
    return at < source_.size() && choices.find(source_[at]) != not_found;
  }
  bool has_text(size_t at, std::string_view text) const {
    return source_.substr(at).starts_with(text);
  }
  size_t after_sign(size_t at) const { return has(at, "+-") ? at + 1 : at; }
  size_t after_space(size_t at) const {
    return skip_forward(source_, at, [](char32_t code) { return is_space(code); });
  }

  void advance_to(size_t end) {
    const std::string_view passed = source_.substr(at_, end - at_);
    line_ += static_cast<uint32_t>(std::count(passed.begin(), passed.end(), '\n'));
    at_ = end;
  }

  void emit(Type type, size_t end) {
    if (type != Type::verbatim || end > at_) {
      tokens_.push_back({type, line_, std::string(source_.substr(at_, end - at_))});
    }
    advance_to(end);
  }

  size_t next_tag() const {
    size_t at = source_.find('{', at_);
    while (at != not_found && !has(at + 1, "{%#")) at = source_.find('{', at + 1);
    return at;
  }

  /// `{%-` removes all white space before it, and a plain `{%` or `{#` its line's indentation.
  void read_verbatim_until_tag(size_t tag) {
    const std::string_view text = source_.substr(at_, tag - at_);
    const size_t solid =
        skip_backward(text, text.size(), [](char32_t code) { return is_space(code); });
    size_t kept = text.size();
    if (has(tag + 2, "-")) {
      kept = solid;
    } else if (!has(tag + 2, "+") && !has(tag + 1, "{")) {
      const size_t line_start = text.rfind('\n') + 1;
      const bool starts_line = line_start > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && solid <= line_start) kept = line_start;
    }
    emit(Type::verbatim, at_ + kept);
    advance_to(tag);
  }

  /// Passes the two characters that end a tag, at `at`, and the white space that they remove.
  void pass_tag_end(size_t at, char sign, bool trims_line_end) {
    const size_t end = at + 2;
    const bool trims = trims_line_end && sign != '+' && has(end, "\n");
    advance_to(sign == '-' ? after_space(end) : trims ? end + 1 : end);
  }

  /// Where the `%}` is, if the tag is `{% word %}`.
  size_t end_of_lone_word(size_t tag, std::string_view word) const {
    if (!has_text(tag, "{%")) return not_found;
    const size_t begin = after_space(after_sign(tag + 2));
    if (!has_text(begin, word)) return not_found;
    const size_t end = after_sign(after_space(begin + word.size()));
    return has_text(end, "%}") ? end : not_found;
  }

  void read_raw(size_t opening_end) {
    pass_tag_end(opening_end, source_[opening_end - 1], false);
    for (size_t tag = source_.find("{%", at_); tag != not_found;
         tag = source_.find("{%", tag + 1)) {
      if (const size_t end = end_of_lone_word(tag, "endraw"); end != not_found) {
        read_verbatim_until_tag(tag);
        return pass_tag_end(end, source_[end - 1], true);
      }
    }
    fail("'raw' has no 'endraw'");
  }

  void skip_comment() {
    const size_t begin = after_sign(at_ + 2);
    const size_t end = source_.find("#}", begin);
    if (end == not_found) fail("a comment is never closed");
    pass_tag_end(end, end > begin ? source_[end - 1] : ' ', true);
  }

  void read_tag(bool is_statement) {
    const std::string_view closing = is_statement ? "%}" : "}}";
    emit(is_statement ? Type::statement_begin : Type::print_begin, after_sign(at_ + 2));
    const uint32_t opening_line = line_;
    for (advance_to(after_space(at_)); at_ < source_.size(); advance_to(after_space(at_))) {
      const size_t end = has(at_, is_statement ? "+-" : "-") ? at_ + 1 : at_;
      if (awaited_brackets_.empty() && has_text(end, closing)) {
        tokens_.push_back(
            {is_statement ? Type::statement_end : Type::print_end, line_, std::string(closing)});
        return pass_tag_end(end, source_[at_], is_statement);
      }
      read_token();
    }
    line_ = opening_line;
    fail("a tag is never closed with '{}'", closing);
  }

  void read_token() {
    if (has(at_, decimal_digits)) return read_number();
    if (has(at_, "'\"")) return read_string();
    const size_t end =
        skip_forward(source_, at_, [](char32_t code) { return is_word_character(code); });
    end > at_ ? emit(Type::name, end) : read_symbol();
  }

  size_t after_digits(size_t at, std::string_view digits) const {
    while (has(at, digits) || (has(at, "_") && has(at + 1, digits))) ++at;
    return at;
  }

  void read_number() {
    if (has(at_, "0") && has(at_ + 1, "xXoObB"))
      return emit(Type::integer, after_digits(at_ + 2, hex_digits));
    const size_t whole_end = after_digits(at_, decimal_digits);
    size_t end = whole_end;
    // In `a.0.1` the numbers are indices.
    if (source_[at_ - 1] != '.') {
      if (has(end, ".") && has(end + 1, decimal_digits))
        end = after_digits(end + 1, decimal_digits);
      if (has(end, "eE") && has(after_sign(end + 1), decimal_digits)) {
        end = after_digits(after_sign(end + 1), decimal_digits);
      }
    }
    emit(end == whole_end ? Type::integer : Type::real, end);
  }

  void read_string() {
    std::string value;
    size_t end = at_ + 1;
    while (end + 1 < source_.size() && source_[end] != source_[at_]) {
      const char next = source_[end++];
      next == '\\' ? void(end += append_escape(value, source_.substr(end))) : value.push_back(next);
    }
    if (!has(end, source_.substr(at_, 1))) fail("a string is never closed");
    tokens_.push_back({Type::string, line_, std::move(value)});
    advance_to(end + 1);
  }

  void read_symbol() {
    for (const std::string_view pair : {"//", "**", "==", "!=", "<=", ">="}) {
      if (has_text(at_, pair)) return emit(Type::symbol, at_ + 2);
    }
    if (const size_t opening = std::string_view("([{").find(source_[at_]); opening != not_found) {
      awaited_brackets_ += ")]}"[opening];
    } else if (awaited_brackets_.ends_with(source_[at_])) {
      awaited_brackets_.pop_back();
    } else if (!has(at_, "+-*/%~<>=.:|,;")) {
      fail("found an unexpected '{}'",
           printable(source_.substr(at_, character_at(source_, at_).end - at_)));
    }
    emit(Type::symbol, at_ + 1);
  }

  std::string_view source_;
  uint32_t& line_;
  size_t at_ = 0;
  std::string awaited_brackets_;  ///< While there is one, `}}` does not end the tag.
  MeteredVector<Token> tokens_;
};

}  // namespace

MeteredVector<Token> tokenize(std::string_view source, uint32_t& line) {
  line = 1;
  const std::string text = normalize_source(source);
  require_utf8(text, line);
  return Lexer(text, line).run();
}

}  // namespace caravan::jinja
