#include "cli/job/text_file.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/utf8.h"
#include "cli/terminal.h"
#include "os/files.h"

namespace caravan {
namespace {

constexpr Bytes max_text_file_size = mebibytes(256);
// A pipe's length shows only once all of it is in memory, which a small machine must survive.
constexpr Bytes max_piped_text_size = mebibytes(32);

}  // namespace

std::string read_text_bytes(const std::string& path) {
  std::error_code has_no_size;
  const Bytes size{std::filesystem::file_size(path, has_no_size)};
  if (has_no_size) return read_file(path, max_piped_text_size);
  if (size > max_text_file_size) {
    fail("{} holds more than the limit of {}. Shorten it.", path, to_string(max_text_file_size));
  }
  return read_file(path, max_text_file_size);
}

std::string read_text_file(const std::string& path) {
  std::string text = decode_text(read_text_bytes(path));
  note_other_encoding(text, path);
  return text;
}

std::string with_line_feeds(std::string text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') text[kept++] = text[i];
  }
  text.resize(kept);
  return text;
}

bool note_other_encoding(std::string_view text, std::string_view source) {
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    // UTF-16 without its mark is mostly valid UTF-8, but full of zeros.
    if (character.state != Utf8Character::State::valid || character.code == 0) break;
    text.remove_prefix(character.length);
  }
  if (text.empty()) return false;
  print_note(
      fmt::format("note: {} is not UTF-8 text at \"{}\", so the model may misread it. Save "
                  "it as UTF-8.",
                  source, printable(text, 20)));
  return true;
}

}  // namespace caravan
