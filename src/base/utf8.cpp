#include "base/utf8.h"

#include <cstdint>

namespace caravan {
namespace {

std::string utf16_to_utf8(std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](size_t at) -> char32_t {
    if (at + 2 > bytes.size()) return replacement_character;
    const char32_t first = static_cast<uint8_t>(bytes[at]);
    const char32_t second = static_cast<uint8_t>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit_at(at);
    if ((code & 0xFC00) == 0xD800 && (unit_at(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(at) & 0x3FF));
    } else if ((code & 0xF800) == 0xD800) {
      code = replacement_character;
    }
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

Utf8Character first_character(std::string_view text) {
  using State = Utf8Character::State;
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1, State::valid};
  if (lead < 0xC2 || lead > 0xF4) return {replacement_character, 1, State::invalid};

  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
  uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    if (i == text.size()) return {replacement_character, i, State::incomplete};
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte < low || byte > high) return {replacement_character, i, State::invalid};
    code = code << 6 | (byte & 0x3FU);
    low = 0x80;
    high = 0xBF;
  }
  return {code, length, State::valid};
}

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xFF80U >> following | code >> (6 * following));
  for (int i = following - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
  }
}

std::string repair_utf8(std::string_view text) {
  std::string repaired;
  repaired.reserve(text.size());
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    append_utf8(repaired, character.code);
    text.remove_prefix(character.length);
  }
  return repaired;
}

std::string decode_text(std::string bytes) {
  const std::string_view view = bytes;
  if (view.starts_with("\xFF\xFE")) return utf16_to_utf8(view.substr(2), false);
  if (view.starts_with("\xFE\xFF")) return utf16_to_utf8(view.substr(2), true);
  if (view.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  return bytes;
}

std::string printable(std::string_view text, size_t max_length) {
  std::string line;
  while (!text.empty() && line.size() < max_length) {
    const Utf8Character character = first_character(text);
    const bool control = character.code < 0x20 || (character.code >= 0x7F && character.code < 0xA0);
    append_utf8(line, control ? U' ' : character.code);
    text.remove_prefix(character.length);
  }
  return text.empty() ? line : line + "…";
}

}  // namespace caravan
