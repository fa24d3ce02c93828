#pragma once

// The ways in which vocabularies write down spaces and bytes.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace caravan {

/// SentencePiece's stand-in for a space, U+2581.
inline constexpr std::string_view space_mark = "▁";

/// Appends `bytes` in GPT-2's alphabet, which has a visible character for each: a space is `Ġ`.
void append_spelled_bytes(std::string& spelling, std::string_view bytes);
/// The reverse. A spelling with a character outside that alphabet stands for itself.
void append_unspelled_bytes(std::string& bytes, std::string_view spelling);

/// SentencePiece's token for a single byte: `<0x0A>`.
std::string byte_token_spelling(uint8_t byte);
std::optional<uint8_t> parse_byte_token(std::string_view spelling);

/// Appends `text` with `to` in place of each `from`. An empty `from` replaces nothing.
void append_replaced(std::string& out, std::string_view text, std::string_view from,
                     std::string_view to);

}  // namespace caravan
