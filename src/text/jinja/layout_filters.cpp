// The filters that fit text to a width.

#include <algorithm>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/compare.h"
#include "text/jinja/operators.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"
#include "text/jinja/unicode.h"

namespace caravan::jinja {
namespace {

int64_t width_of(const Value& string) { return static_cast<int64_t>(length_of(string)); }

Value head_of(const Value& string, int64_t characters) {
  return get_slice(string, nullptr, characters, nullptr);
}

Value center_filter(const Value& value, const Arguments& arguments) {
  return call_method(to_string_value(value), "center", {{arguments.only({"width", 80})}});
}

Value indent_filter(const Value& value, const Arguments& arguments) {
  const auto [width, first, blank] =
      arguments.bind({{"width", 4}, {"first", false}, {"blank", false}});
  const Text margin = indentation(width);
  const Values lines = split_lines(operate(Operator::add, value, "\n"), false);
  Text result;
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) result += "\n";
    if (is_first ? first.truthy() : blank.truthy() || line.truthy()) result += margin;
    result += line.text();
  }
  return {std::move(result), value.kind()};
}

Value truncate_filter(const Value& value, const Arguments& arguments) {
  const auto [length, split_words, ending, given_leeway] =
      arguments.bind({{"length", 255}, {"killwords", false}, {"end", "..."}, {"leeway", nullptr}});
  const int64_t leeway = given_leeway.is(Kind::none) ? 5 : given_leeway.integer();
  if (length.integer() < width_of(ending) || leeway < 0) {
    fail("the filter 'truncate' needs room for its ending, and a leeway that is not negative");
  }
  if (width_of(value) - leeway <= length.integer()) return value;
  Value kept = head_of(value, length.integer() - width_of(ending));
  if (!split_words.truthy()) kept = split(kept, " ", 1, Side::right).front();
  return operate(Operator::add, kept, ending);
}

bool is_wrap_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

/// Whether textwrap may break after this hyphen: "well-|known", but not "x-ray" or "1-2".
bool hyphen_joins_words(std::string_view text, size_t at) {
  const auto letter = [&](size_t index) {
    if (index >= text.size()) return false;
    const auto byte = static_cast<uint8_t>(text[index]);
    return byte >= 0x80 || byte == '_' || is_letter(byte);
  };
  const auto hyphen = [&](size_t index) { return index < text.size() && text[index] == '-'; };
  return hyphen(at) && letter(at - 1) && (letter(at - 2) || (hyphen(at - 2) && letter(at - 3))) &&
         letter(at + 1) && (letter(at + 2) || (hyphen(at + 2) && letter(at + 3)));
}

/// Python's `textwrap`, for one paragraph at a time.
struct LineWrapper {
  int64_t width;
  bool break_long_words;
  bool break_on_hyphens;

  Values wrap(const Text& paragraph) const {
    Values lines;
    Values pending = chunks_last_first(paragraph);
    while (!pending.empty()) {
      if (!lines.empty() && is_blank(pending.back())) pending.pop_back();
      Values line = take_line(pending);
      if (!line.empty() && is_blank(line.back())) line.pop_back();
      if (!line.empty()) lines.emplace_back(join(line, Text()));
    }
    return lines;
  }

  static bool is_blank(const Value& chunk) { return strip(chunk.text(), nullptr).empty(); }

  Values chunks_last_first(const Text& paragraph) const {
    const std::string_view text = paragraph.view();
    spend(text.size());
    Values chunks;
    for (size_t begin = 0, end = 1; end <= text.size(); ++end) {
      if (end == text.size() || is_wrap_space(text[end - 1]) != is_wrap_space(text[end]) ||
          (break_on_hyphens && hyphen_joins_words(text, end - 1))) {
        chunks.emplace_back(paragraph.slice(std::exchange(begin, end), end));
      }
    }
    std::reverse(chunks.begin(), chunks.end());
    return chunks;
  }

  Values take_line(Values& pending) const {
    Values line;
    int64_t room = width;
    for (; !pending.empty() && width_of(pending.back()) <= room; pending.pop_back()) {
      room -= width_of(pending.back());
      line.push_back(pending.back());
    }
    if (pending.empty() || width_of(pending.back()) <= width) return line;
    if (break_long_words) {
      line.push_back(start_of_long_word(pending.back(), room));
      pending.back() = get_slice(pending.back(), width_of(line.back()), nullptr, nullptr);
    } else if (line.empty()) {
      line.push_back(pending.back());
      pending.pop_back();
    }
    return line;
  }

  Value start_of_long_word(const Value& word, int64_t room) const {
    Value start = head_of(word, room);
    const size_t hyphen = break_on_hyphens ? start.view().rfind('-') : not_found;
    if (hyphen == not_found || start.view().find_first_not_of('-') > hyphen) return start;
    return start.text().slice(0, hyphen + 1);
  }
};

Value wordwrap_filter(const Value& value, const Arguments& arguments) {
  const auto [width, long_words, given_break, on_hyphens] =
      arguments.bind({{"width", 79},
                      {"break_long_words", true},
                      {"wrapstring", nullptr},
                      {"break_on_hyphens", true}});
  const LineWrapper wrapper{width.integer(), long_words.truthy(), on_hyphens.truthy()};
  if (wrapper.width <= 0 && value.truthy()) fail("the filter 'wordwrap' needs a positive width");
  const Text line_break = given_break.is(Kind::none) ? Text("\n") : given_break.text();
  Values paragraphs = split_lines(value, false);
  for (Value& paragraph : paragraphs) paragraph = join(wrapper.wrap(paragraph.text()), line_break);
  return join(paragraphs, line_break);
}

Value with_sorted_keys(const Value& value) {
  if (value.is(Kind::list) || value.is(Kind::tuple)) {
    Values items = value.items();
    for (Value& item : items) item = with_sorted_keys(item);
    return {std::move(items), value.kind()};
  }
  if (!value.is(Kind::dict)) return value;
  const Values keys = collect(value);
  Dict dict;
  for (const Value& key : sorted(keys, keys)) dict.set(key, with_sorted_keys(get_item(value, key)));
  return dict;
}

/// Python's `pprint`: a container that does not fit its line has one item on each.
class PrettyPrinter {
 public:
  Text take() { return std::move(out_); }

  /// `trailing` characters will follow on the last line.
  void print(const Value& value, int64_t column, int64_t trailing) {
    const Value flat = repr(value);
    const bool splits = value.is(Kind::dict) || value.is(Kind::list) || value.is(Kind::tuple);
    if (!splits || column + width_of(flat) + trailing <= line_width) {
      out_ += flat.text();
      return;
    }
    const Values members = collect(value);
    const std::string_view closing = value.is(Kind::tuple) && members.size() == 1
                                         ? ",)"
                                         : flat.view().substr(flat.text().size() - 1);
    out_ += flat.view().substr(0, 1);
    for (const Value& member : members) {
      const bool last = &member == &members.back();
      print_member(value, member, column + 1, last ? trailing + std::ssize(closing) : 1);
      if (!last) (out_ += ",\n") += indentation(column + 1);
    }
    out_ += closing;
  }

 private:
  static constexpr int64_t line_width = 80;

  void print_member(const Value& container, const Value& member, int64_t column, int64_t trailing) {
    if (!container.is(Kind::dict)) return print(member, column, trailing);
    const Value key = repr(member);
    (out_ += key.text()) += ": ";
    print(get_item(container, member), column + width_of(key) + 2, trailing);
  }

  Text out_;
};

Value pprint_filter(const Value& value) {
  PrettyPrinter printer;
  printer.print(with_sorted_keys(value), 0, 0);
  return printer.take();
}

}  // namespace

Builtins layout_filters() {
  static constexpr Builtin table[] = {
      {"center", center_filter},
      {"indent", indent_filter},
      {"pprint", without_arguments<pprint_filter>},
      {"truncate", truncate_filter},
      {"wordwrap", wordwrap_filter},
  };
  return table;
}

}  // namespace caravan::jinja
