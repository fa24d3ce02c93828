#include "chat/entry.h"

#include <algorithm>
#include <utility>

#include "base/ascii.h"
#include "base/error.h"
#include "text/reply/scanning.h"

namespace caravan {
namespace {

constexpr std::string_view triple_quote = R"(""")";

// "/usr/bin is …" and "/* … */" are messages.
bool is_command_word(std::string_view word) {
  return word.size() > 1 && word[0] == '/' &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz?", 1) == std::string_view::npos;
}

// The first line keeps its indentation, which matters in code.
std::string_view without_blank_lines_around(std::string_view text) {
  const size_t indented = text.rfind('\n', text.find_first_not_of(" \t\n"));
  return trim_end(text.substr(indented == std::string_view::npos ? 0 : indented + 1));
}

}  // namespace

std::optional<Entry> EntryBuilder::add(std::string_view line) {
  if (text_.size() + line.size() > max_entry_size.count) {
    *this = {};
    refuse_long_entry();
  }
  if (!is_open() && line.starts_with(triple_quote)) {
    line.remove_prefix(triple_quote.size());
    // A message may also merely start with a quotation.
    const size_t end = line.rfind(triple_quote);
    is_quoted_ = end == std::string_view::npos || trim_end(line.substr(end)) == triple_quote;
    if (!is_quoted_) text_ = triple_quote;
  }
  const std::string_view mark = is_quoted_ ? triple_quote : "\\";
  if (is_quoted_ && trim_end(line).ends_with(mark)) line = trim_end(line);
  const bool is_marked = line.ends_with(mark);
  text_ += line.substr(0, line.size() - (is_marked ? mark.size() : 0));
  if (is_marked == is_quoted_) return finish();
  text_ += '\n';
  return std::nullopt;
}

std::optional<Entry> EntryBuilder::finish() {
  const EntryBuilder ended = std::exchange(*this, {});
  const std::string_view text = without_blank_lines_around(ended.text_);
  if (text.empty()) return std::nullopt;
  const std::string word = ascii_lower(text.substr(0, text.find_first_of(" \t\n")));
  if (ended.is_quoted_ || !is_command_word(word)) return Entry{.text = std::string(text)};
  return Entry{word, std::string(trim_start(text.substr(word.size())))};
}

void refuse_long_entry() {
  fail("the message is longer than the limit of {}. Shorten it.", to_string(max_entry_size));
}

}  // namespace caravan
