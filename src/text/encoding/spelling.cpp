#include "text/encoding/spelling.h"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "base/utf8.h"

namespace caravan {
namespace {

// Visible Latin-1 characters stand for themselves; the 68 others follow in order from U+0100.
struct ByteAlphabet {
  std::array<char32_t, 256> characters{};
  std::array<int16_t, 256 + 68> bytes{};  // By character; -1 for one that is not used.

  constexpr ByteAlphabet() {
    bytes.fill(-1);
    char32_t next = 0x100;
    for (char32_t byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      characters[byte] = visible ? byte : next++;
      bytes[characters[byte]] = static_cast<int16_t>(byte);
    }
  }
};

constexpr ByteAlphabet byte_alphabet;

}  // namespace

void append_spelled_bytes(std::string& spelling, std::string_view bytes) {
  for (const char byte : bytes) {
    append_utf8(spelling, byte_alphabet.characters[static_cast<uint8_t>(byte)]);
  }
}

void append_unspelled_bytes(std::string& bytes, std::string_view spelling) {
  const size_t old_size = bytes.size();
  for (std::string_view rest = spelling; !rest.empty();) {
    const Utf8Character character = first_character(rest);
    if (character.code >= byte_alphabet.bytes.size() || byte_alphabet.bytes[character.code] < 0) {
      bytes.resize(old_size);
      bytes += spelling;
      return;
    }
    bytes += static_cast<char>(byte_alphabet.bytes[character.code]);
    rest.remove_prefix(character.length);
  }
}

std::string byte_token_spelling(uint8_t byte) { return fmt::format("<0x{:02X}>", byte); }

std::optional<uint8_t> parse_byte_token(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) {
    return std::nullopt;
  }
  uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) {
    return std::nullopt;
  }
  return byte;
}

void append_replaced(std::string& out, std::string_view text, std::string_view from,
                     std::string_view to) {
  while (!from.empty()) {
    const size_t at = text.find(from);
    if (at == std::string_view::npos) break;
    out.append(text, 0, at).append(to);
    text.remove_prefix(at + from.size());
  }
  out += text;
}

}  // namespace caravan
