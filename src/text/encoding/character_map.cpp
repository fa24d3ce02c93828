#include "text/encoding/character_map.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan {
namespace {

constexpr size_t max_rule_length = 64;

// A unit of the trie is a value if its top bit is set. Otherwise it has a label in its low byte,
// and says where its children are and whether one of them is a value.
constexpr uint32_t trie_value_bit = 1U << 31;
constexpr uint32_t trie_label(uint32_t unit) { return unit & (trie_value_bit | 0xFF); }
constexpr bool trie_has_value(uint32_t unit) { return (unit & 0x100) != 0; }
constexpr uint32_t trie_offset(uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); }

}  // namespace

CharacterMap::CharacterMap(std::string_view compiled, const std::string& source) {
  uint32_t trie_bytes = 0;
  if (compiled.size() >= 4) std::memcpy(&trie_bytes, compiled.data(), 4);
  if (trie_bytes < 4 || trie_bytes > compiled.size() - 4) {
    fail("{}: its normalization rules are damaged. Download the tokenizer again.", source);
  }
  units_.resize(trie_bytes / 4);
  std::memcpy(units_.data(), compiled.data() + 4, units_.size() * 4);
  replacements_ = compiled.substr(4 + size_t{trie_bytes});
}

size_t CharacterMap::rewrite_start(std::string_view text, std::string& out) const {
  size_t length = first_character(text).length;
  std::string_view replacement = text.substr(0, length);
  uint32_t node = trie_offset(unit(0));
  for (size_t i = 0; i < std::min(text.size(), max_rule_length) && text[i] != 0; ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    const uint32_t child = unit(node ^ byte);
    if (trie_label(child) != byte) break;
    node ^= byte ^ trie_offset(child);
    const uint32_t value = unit(node) & ~trie_value_bit;
    if (trie_has_value(child) && value < replacements_.size()) {
      length = i + 1;
      replacement = replacements_.c_str() + value;
    }
  }
  out += replacement;
  return length;
}

}  // namespace caravan
