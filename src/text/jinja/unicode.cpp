#include "text/jinja/unicode.h"

#include <utf8proc.h>

#include <array>

#include "base/utf8.h"

namespace caravan::jinja {
namespace {

constexpr char32_t sharp_s = U'ß';
constexpr char32_t dotted_capital_i = U'İ';

const utf8proc_property_t& properties_of(char32_t code) {
  return *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
}

bool in_categories(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const int category = properties_of(code).category;
  return category >= first && category <= last;
}

bool in_category(char32_t code, utf8proc_category_t category) {
  return in_categories(code, category, category);
}

char32_t simple_case(char32_t code, Case target) {
  const auto convert = target == Case::upper   ? utf8proc_toupper
                       : target == Case::title ? utf8proc_totitle
                                               : utf8proc_tolower;
  return static_cast<char32_t>(convert(static_cast<utf8proc_int32_t>(code)));
}

std::u32string expansion_of(char32_t code, int options) {
  std::array<utf8proc_int32_t, 18> codes{};  // U+FDFA has the longest expansion.
  const utf8proc_ssize_t count =
      utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), codes.data(), codes.size(),
                              static_cast<utf8proc_option_t>(options), nullptr);
  return {codes.begin(), codes.begin() + count};
}

bool is_case_ignorable(char32_t code) {
  spend();
  return std::u32string_view(U"'.:^`·‘’").find(code) != std::u32string_view::npos ||
         in_category(code, UTF8PROC_CATEGORY_LM) || in_category(code, UTF8PROC_CATEGORY_MN) ||
         in_category(code, UTF8PROC_CATEGORY_CF);
}

bool ends_word(std::string_view text, Character letter) {
  Character before = letter;
  do {
    if (before.begin == 0) return false;
    before = character_before(text, before.begin);
  } while (is_case_ignorable(before.code));
  if (!is_cased(before.code)) return false;
  Character after = letter;
  do {
    if (after.end == text.size()) return true;
    after = character_at(text, after.end);
  } while (is_case_ignorable(after.code));
  return !is_cased(after.code);
}

// utf8proc maps one character to one. Those that become several (ß, ﬁ, ǰ) are the ones whose
// case folding has several, so that stands in for Unicode's table of special cases.
void append_capital(std::string& out, char32_t code, Case target) {
  const std::u32string parts = expansion_of(code, UTF8PROC_CASEFOLD);
  const bool has_own_title = code != sharp_s && is_cased(simple_case(code, Case::title)) &&
                             !is_lower(simple_case(code, Case::title));
  if (parts.size() == 1 || is_upper(code) || (target == Case::title && has_own_title)) {
    append_utf8(out, simple_case(code, target));
    return;
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    append_utf8(out, i == 0 || target == Case::upper ? simple_case(parts[i], target) : parts[i]);
  }
}

void append_in_case(std::string& out, std::string_view text, Character character, Case target) {
  const char32_t code = character.code;
  if (code < 0x80) {
    const bool capital = target == Case::upper || target == Case::title;
    const bool flips = capital ? code >= 'a' && code <= 'z' : code >= 'A' && code <= 'Z';
    out += static_cast<char>(flips ? code ^ ('a' ^ 'A') : code);
  } else if (target == Case::upper || target == Case::title) {
    append_capital(out, code, target);
  } else if (target == Case::folded || code == dotted_capital_i) {
    for (const char32_t part : expansion_of(code, UTF8PROC_CASEFOLD)) append_utf8(out, part);
  } else {
    append_utf8(out, code == U'Σ' && ends_word(text, character) ? U'ς' : simple_case(code, target));
  }
}

}  // namespace

bool is_space(char32_t code) {
  return code == '\t' || code == 0x1F || is_line_break(code) ||
         in_category(code, UTF8PROC_CATEGORY_ZS);
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

bool is_letter(char32_t code) {
  return in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool is_decimal(char32_t code) { return in_category(code, UTF8PROC_CATEGORY_ND); }

bool is_digit(char32_t code) {
  if (!in_category(code, UTF8PROC_CATEGORY_NO)) return is_decimal(code);
  // ² and ⑤ stand for one digit; ½ and ⑩ do not.
  int digits = 0;
  for (const char32_t part : expansion_of(code, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT)) {
    digits += is_decimal(part) ? 1 : 0;
  }
  return digits == 1 && properties_of(code).decomp_type != UTF8PROC_DECOMP_TYPE_FRACTION;
}

bool is_numeric(char32_t code) {
  return in_categories(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_alphanumeric(char32_t code) { return is_letter(code) || is_numeric(code); }

bool is_word_character(char32_t code) { return code == '_' || is_alphanumeric(code); }

bool is_printable(char32_t code) {
  return code == ' ' || in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

bool is_lower(char32_t code) {
  return in_category(code, UTF8PROC_CATEGORY_LL) || code == U'ª' || code == U'º' ||
         (!in_category(code, UTF8PROC_CATEGORY_LT) && simple_case(code, Case::upper) != code);
}

bool is_upper(char32_t code) {
  return in_category(code, UTF8PROC_CATEGORY_LU) ||
         (!in_category(code, UTF8PROC_CATEGORY_LT) && simple_case(code, Case::lower) != code);
}

bool is_cased(char32_t code) {
  return is_lower(code) || is_upper(code) || in_category(code, UTF8PROC_CATEGORY_LT);
}

Text change_case(const Text& text, FunctionRef<Case(char32_t, Character)> choose) {
  char32_t previous = 0;
  return text.rewritten([&](Character character, std::string& out) {
    if (character.code >= 0x80) spend(2);
    append_in_case(out, text.view(), character, choose(previous, character));
    previous = character.code;
  });
}

Text change_case(const Text& text, Case target) {
  return change_case(text, [&](char32_t /*previous*/, Character /*character*/) { return target; });
}

}  // namespace caravan::jinja
