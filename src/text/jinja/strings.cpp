#include "text/jinja/strings.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/utf8.h"
#include "text/jinja/unicode.h"

namespace caravan::jinja {
namespace {

struct Span {
  size_t begin;
  size_t end;
};

using Spans = MeteredVector<Span>;

std::string reversed_bytes(std::string_view text) {
  spend_on_bytes(text.size());
  return {text.rbegin(), text.rend()};
}

Spans spans_between(std::string_view text, std::string_view separator, int64_t limit) {
  Spans spans;
  size_t begin = 0;
  for (; limit != 0; --limit) {
    const size_t end = find_first(text, separator, begin);
    if (end == not_found) break;
    spans.push_back({begin, end});
    begin = end + separator.size();
  }
  spans.push_back({begin, text.size()});
  return spans;
}

Spans spans_between_from_right(std::string_view text, std::string_view separator, int64_t limit) {
  Spans spans = spans_between(reversed_bytes(text), reversed_bytes(separator), limit);
  for (Span& span : spans) span = {text.size() - span.end, text.size() - span.begin};
  std::reverse(spans.begin(), spans.end());
  return spans;
}

Spans spans_of_words(std::string_view text, int64_t limit, Side side) {
  const auto blank = [](char32_t code) { return is_space(code); };
  const auto solid = [](char32_t code) { return !is_space(code); };
  Spans words;
  for (size_t at = skip_forward(text, 0, blank); at < text.size();) {
    words.push_back({at, skip_forward(text, at, solid)});
    at = skip_forward(text, words.back().end, blank);
  }
  if (limit < 0 || static_cast<uint64_t>(limit) >= words.size()) return words;
  const auto cuts = static_cast<ptrdiff_t>(limit);
  if (side == Side::left) {
    words.erase(words.begin() + cuts + 1, words.end());
    words.back().end = text.size();
  } else {
    words.erase(words.begin(), words.end() - cuts - 1);
    words.front().begin = 0;
  }
  return words;
}

Values strings_at(const Value& string, const Spans& spans) {
  Values parts;
  parts.reserve(spans.size());
  for (const Span span : spans) {
    parts.emplace_back(string.text().slice(span.begin, span.end), string.kind());
  }
  return parts;
}

}  // namespace

size_t find_first(std::string_view text, std::string_view part, size_t from) {
  if (part.size() > text.size() - from) return not_found;
  if (part.empty()) return from;
  // std::string_view::find is quadratic on texts such as "aaa…ab".
  const auto* found = static_cast<const char*>(
      memmem(text.data() + from, text.size() - from, part.data(), part.size()));
  const size_t end = found == nullptr ? text.size() : static_cast<size_t>(found - text.data());
  spend(1 + (end - from + part.size()) / 8);
  return found == nullptr ? not_found : end;
}

size_t find_last(std::string_view text, std::string_view part) {
  const size_t found = find_first(reversed_bytes(text), reversed_bytes(part));
  return found == not_found ? not_found : text.size() - found - part.size();
}

size_t skip_forward(std::string_view text, size_t from, FunctionRef<bool(char32_t)> belongs) {
  while (from < text.size()) {
    const Character character = character_at(text, from);
    if (!belongs(character.code)) break;
    from = character.end;
  }
  return from;
}

size_t skip_backward(std::string_view text, size_t end, FunctionRef<bool(char32_t)> belongs) {
  while (end > 0) {
    const Character character = character_before(text, end);
    if (!belongs(character.code)) break;
    end = character.begin;
  }
  return end;
}

Text strip(const Text& text, const Value& characters, Side side) {
  const bool white_space = characters.is(Kind::none);
  const std::string_view chosen = white_space ? "" : characters.view();
  const auto unwanted = [&](char32_t code) {
    if (white_space) return is_space(code);
    std::string bytes;
    append_utf8(bytes, code);
    return find_first(chosen, bytes) != not_found;
  };
  return text.slice(
      side == Side::right ? 0 : skip_forward(text.view(), 0, unwanted),
      side == Side::left ? text.size() : skip_backward(text.view(), text.size(), unwanted));
}

Values split(const Value& string, const Value& separator, int64_t limit, Side side) {
  limit = std::max<int64_t>(limit, -1);
  if (separator.is(Kind::none))
    return strings_at(string, spans_of_words(string.view(), limit, side));
  if (separator.text().empty()) fail("a string cannot be split at an empty separator");
  const auto cut = side == Side::left ? spans_between : spans_between_from_right;
  return strings_at(string, cut(string.view(), separator.view(), limit));
}

Values split_lines(const Value& string, bool keep_ends) {
  const std::string_view text = string.view();
  Spans lines;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end =
        skip_forward(text, begin, [](char32_t code) { return !is_line_break(code); });
    size_t next = end == text.size() ? end : character_at(text, end).end;
    if (text.substr(end).starts_with("\r\n")) ++next;
    lines.push_back({begin, keep_ends ? next : end});
    begin = next;
  }
  return strings_at(string, lines);
}

Text replace(const Text& text, std::string_view old, const Text& replacement, int64_t limit) {
  Text result;
  size_t copied = 0;
  size_t from = 0;
  for (limit = std::max<int64_t>(limit, -1); limit != 0; --limit) {
    const size_t found = find_first(text.view(), old, from);
    if (found == not_found) break;
    result.append(text, copied, found);
    result += replacement;
    copied = found + old.size();
    if (found == text.size()) break;
    // The empty string is found before each character.
    from = old.empty() ? character_at(text.view(), found).end : copied;
  }
  result.append(text, copied, text.size());
  return result;
}

Text join(const Values& strings, const Text& separator) {
  spend(strings.size());
  Text result;
  for (const Value& string : strings) {
    if (&string != strings.data()) result += separator;
    result += string.text();
  }
  return result;
}

Text pad(const Text& text, int64_t width, const Text& fill, Side side) {
  const auto length = static_cast<int64_t>(count_characters(text.view()));
  const int64_t missing = std::max(width, length) - length;
  // Python gives an odd space to the left when the width is odd too.
  const int64_t centred = missing / 2 + (missing % 2 != 0 && width % 2 != 0 ? 1 : 0);
  const int64_t before = side == Side::left ? missing : side == Side::right ? 0 : centred;
  Text result;
  result.append_repeated(fill, before);
  result += text;
  result.append_repeated(fill, missing - before);
  return result;
}

Text indentation(const Value& width) {
  return width.is_string() ? width.text() : pad(Text(), width.integer(), Text(" "), Side::left);
}

}  // namespace caravan::jinja
