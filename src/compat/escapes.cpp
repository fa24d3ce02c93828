#include "compat/escapes.h"

#include <charconv>
#include <cstdint>

namespace caravan {

std::string expand_escapes(std::string_view text) {
  constexpr std::string_view letters = "nrt'\"\\", meanings = "\n\r\t'\"\\";
  std::string expanded;
  while (!text.empty()) {
    const char letter = text.size() >= 2 && text[0] == '\\' ? text[1] : '\0';
    uint8_t byte = 0;
    if (const size_t known = letters.find(letter); known != std::string_view::npos) {
      expanded += meanings[known];
      text.remove_prefix(2);
    } else if (letter == 'x' && text.size() >= 4 &&
               std::from_chars(text.data() + 2, text.data() + 4, byte, 16).ptr == text.data() + 4) {
      expanded += static_cast<char>(byte);
      text.remove_prefix(4);
    } else {
      expanded += text[0];
      text.remove_prefix(1);
    }
  }
  return expanded;
}

}  // namespace caravan
