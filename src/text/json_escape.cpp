#include "text/json_escape.h"

#include <fmt/core.h>

#include <cstdint>

namespace caravan {

std::string json_escape(char32_t code) {
  const size_t short_form = std::u32string_view(U"\"\\\b\f\n\r\t").find(code);
  if (short_form != std::u32string_view::npos) return {'\\', "\"\\bfnrt"[short_form]};
  if (code < 0x10000) return fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
  return json_escape(0xD800 + ((code - 0x10000) >> 10)) + json_escape(0xDC00 + (code & 0x3FF));
}

std::string escaped_for_json(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    if (const auto code = static_cast<uint8_t>(byte); needs_json_escape(code)) {
      escaped += json_escape(code);
    } else {
      escaped += byte;
    }
  }
  return escaped;
}

}  // namespace caravan
