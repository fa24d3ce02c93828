#include "text/jinja/repr.h"

#include "base/error.h"
#include "base/utf8.h"
#include "text/jinja/numbers.h"
#include "text/jinja/unicode.h"

namespace caravan::jinja {
namespace {

void append_repr(Text& out, const Value& value);

void append_quoted(Text& out, const Text& text) {
  const auto has = [&](char quote) { return text.view().find(quote) != std::string_view::npos; };
  const std::string_view quote = has('\'') && !has('"') ? "\"" : "'";
  out += quote;
  out += text.rewritten([&](Character character, std::string& piece) {
    const char32_t code = character.code;
    if (code == '\\' || code == static_cast<char32_t>(quote[0])) piece += '\\';
    if (is_printable(code)) {
      append_utf8(piece, code);
    } else {
      piece += code == '\n'   ? "\\n"
               : code == '\r' ? "\\r"
               : code == '\t' ? "\\t"
                              : escape_sequence(code);
    }
  });
  out += quote;
}

void append_items(Text& out, const Value& sequence) {
  const Values& items = sequence.items();
  out += sequence.is_tuple() ? "(" : "[";
  for (const Value& item : items) {
    if (&item != items.data()) out += ", ";
    append_repr(out, item);
  }
  out += !sequence.is_tuple() ? "]" : items.size() == 1 ? ",)" : ")";
}

void append_entries(Text& out, const Dict& dict) {
  out += "{";
  std::string_view separator;
  for (const Dict::Entry& entry : dict) {
    out += std::exchange(separator, ", ");
    append_repr(out, entry.key);
    out += ": ";
    append_repr(out, entry.value);
  }
  out += "}";
}

std::string range_repr(const Values& items) {
  if (items.empty()) return "range(0, 0)";
  const double step = items.size() == 1 ? 1 : items[1].real() - items[0].real();
  const double stop = items.back().real() + (step > 0 ? 1 : -1);
  return step == 1 ? fmt::format("range({}, {})", items[0].integer(), stop)
                   : fmt::format("range({}, {}, {})", items[0].integer(), stop, step);
}

void append_with_type(Text& out, const Value& value) {
  out += value.type_name();
  out += "(";
  value.is_string() ? append_quoted(out, value.text()) : append_items(out, value);
  out += ")";
}

void append_repr(Text& out, const Value& value) {
  const Descent descent;  // A namespace can hold itself.
  switch (value.kind()) {
    case Kind::undefined: out += "Undefined"; break;
    case Kind::none: out += "None"; break;
    case Kind::boolean: out += value.truthy() ? "True" : "False"; break;
    case Kind::integer:
    case Kind::huge_integer: out += value.integer_digits(); break;
    case Kind::real: out += real_repr(value.real()); break;
    case Kind::string: append_quoted(out, value.text()); break;
    case Kind::list:
    case Kind::tuple:
    case Kind::group: append_items(out, value); break;
    case Kind::range: out += range_repr(value.items()); break;
    case Kind::markup:
    case Kind::dict_keys:
    case Kind::dict_values:
    case Kind::dict_items: append_with_type(out, value); break;
    case Kind::dict: append_entries(out, value.dict()); break;
    case Kind::object: out += value.object().repr(); break;
  }
}

void append_html(Character character, std::string& out) {
  switch (character.code) {
    case '&': out += "&amp;"; break;
    case '<': out += "&lt;"; break;
    case '>': out += "&gt;"; break;
    case '"': out += "&#34;"; break;
    case '\'': out += "&#39;"; break;
    default: append_utf8(out, character.code);
  }
}

}  // namespace

Text repr(const Value& value) {
  Text text;
  append_repr(text, value);
  return text;
}

Text to_text(const Value& value) {
  Text text;
  append_text(text, value);
  return text;
}

void append_text(Text& out, const Value& value) {
  if (value.is_string()) {
    out += value.text();
  } else if (!value.is(Kind::undefined)) {
    append_repr(out, value);
  }
}

Value to_string_value(const Value& value) { return value.is_string() ? value : to_text(value); }

Value to_markup(const Value& value) {
  if (value.is(Kind::markup)) return value;
  return {to_text(value).rewritten([](Character c, std::string& out) { append_html(c, out); }),
          Kind::markup};
}

Value to_part_of(const Value& host, const Value& value) {
  return host.is(Kind::markup) ? to_markup(value) : to_string_value(value);
}

std::string escape_sequence(char32_t code) {
  spend(2);
  const auto number = static_cast<uint32_t>(code);
  if (number < 0x100) return fmt::format("\\x{:02x}", number);
  return number < 0x10000 ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

}  // namespace caravan::jinja
