#pragma once

#include <string>
#include <string_view>

// The files with prompts and with texts to score. Each may also be a pipe.

namespace caravan {

/// Fails if there is more than the limit, which for a regular file is known without reading.
std::string read_text_bytes(const std::string& path);

/// Without a byte-order mark, and converted from the UTF-16 that one announces. A note says if it
/// is in another encoding.
std::string read_text_file(const std::string& path);

/// With LF for each CRLF, or for each CR if there is no LF: a prompt has the same tokens wherever
/// it was saved.
std::string with_line_feeds(std::string text);

/// The note of `read_text_file`, if it is due. Returns whether it was.
bool note_other_encoding(std::string_view text, std::string_view source);

}  // namespace caravan
