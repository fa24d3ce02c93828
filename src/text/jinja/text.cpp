#include "text/jinja/text.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan::jinja {
namespace {

bool starts_character(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) != 0x80; }

void require_text_size(uint64_t bytes) {
  if (bytes > max_text_size.count) {
    fail("a string or the output grows past the limit of {}", to_string(max_text_size));
  }
}

}  // namespace

Character character_at(std::string_view text, size_t begin) {
  if (begin % 2 == 0) spend();
  const Utf8Character character = first_character(text.substr(begin));
  return {character.code, begin, begin + character.length};
}

Character character_before(std::string_view text, size_t end) {
  size_t begin = end - 1;
  while (begin > 0 && !starts_character(text[begin])) --begin;
  return character_at(text, begin);
}

size_t count_characters(std::string_view text) {
  spend_on_bytes(text.size());
  return static_cast<size_t>(std::count_if(text.begin(), text.end(), starts_character));
}

size_t offset_of_character(std::string_view text, size_t index) {
  size_t offset = 0;
  for (; offset < text.size(); ++offset) {
    if (starts_character(text[offset]) && index-- == 0) break;
  }
  spend_on_bytes(offset);
  return offset;
}

void for_each_character(std::string_view text, FunctionRef<void(Character)> visit) {
  for (size_t at = 0; at < text.size();) {
    const Character character = character_at(text, at);
    visit(character);
    at = character.end;
  }
}

Text::Text() = default;
Text::Text(std::string_view bytes, Author author) { append(bytes, author); }
Text::Text(const Text& other) = default;
Text::Text(Text&& other) noexcept = default;
Text& Text::operator=(Text&& other) noexcept = default;
Text::~Text() = default;

Text& Text::operator+=(std::string_view template_bytes) {
  append(template_bytes, Author::the_template);
  return *this;
}

Text& Text::operator+=(const Text& other) {
  append(other, 0, other.size());
  return *this;
}

void Text::append(const Text& other, size_t begin, size_t end) {
  if (begin >= end) return;
  const size_t start = size();
  *this += other.view().substr(begin, end - begin);
  const auto first = std::partition_point(other.from_request_.begin(), other.from_request_.end(),
                                          [&](Range range) { return range.end <= begin; });
  auto range = first;
  for (; range != other.from_request_.end() && range->begin < end; ++range) {
    mark(start + std::max<size_t>(range->begin, begin) - begin,
         start + std::min<size_t>(range->end, end) - begin);
  }
  spend(static_cast<uint64_t>(range - first) / 8);
}

void Text::append_repeated(const Text& other, int64_t times) {
  if (times <= 0 || other.empty()) return;
  const uint64_t count = std::min(static_cast<uint64_t>(times), max_text_size.count + 1);
  require_text_size(size() + count * other.size());
  spend(count / 2);
  for (uint64_t i = 0; i < count; ++i) *this += other;
}

void Text::reserve(size_t bytes) {
  require_text_size(bytes);
  bytes_.reserve(bytes);
}

Text Text::slice(size_t begin, size_t end) const {
  Text part;
  part.append(*this, begin, end);
  return part;
}

Text Text::rewritten(FunctionRef<void(Character, std::string&)> rewrite) const {
  Text result;
  std::string piece;
  auto range = from_request_.begin();
  for_each_character(view(), [&](Character character) {
    if (range != from_request_.end() && range->end <= character.begin) ++range;
    const bool marked = range != from_request_.end() && range->begin <= character.begin;
    piece.clear();
    rewrite(character, piece);
    result.append(piece, marked ? Author::the_request : Author::the_template);
  });
  return result;
}

MarkedText Text::to_marked_text() const {
  return {std::string(view()), {from_request_.begin(), from_request_.end()}};
}

void Text::append(std::string_view bytes, Author author) {
  if (bytes.empty()) return;
  require_text_size(uint64_t{size()} + bytes.size());
  if (author == Author::the_request) mark(size(), size() + bytes.size());
  bytes_ += bytes;
}

void Text::mark(size_t begin, size_t end) {
  if (!from_request_.empty() && from_request_.back().end == begin) {
    from_request_.back().end = static_cast<uint32_t>(end);
  } else {
    from_request_.push_back({static_cast<uint32_t>(begin), static_cast<uint32_t>(end)});
  }
}

}  // namespace caravan::jinja
