#include "base/inert_text.h"

#include "base/utf8.h"

namespace caravan {
namespace {

char32_t visible_form(char32_t code) {
  if (code == '\n' || code == '\t') return code;
  if (code < 0x20) return U'␀' + code;
  if (code == 0x7F) return U'␡';
  return code > 0x7F && code < 0xA0 ? replacement_character : code;
}

}  // namespace

void make_inert(std::string_view text, std::string& inert) {
  inert.clear();
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    if (character.code != '\r') append_utf8(inert, visible_form(character.code));
    text.remove_prefix(character.length);
  }
}

std::string inert_text(std::string_view text) {
  std::string inert;
  make_inert(text, inert);
  return inert;
}

}  // namespace caravan
