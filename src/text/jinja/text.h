#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "text/jinja/budget.h"
#include "text/marked_text.h"

namespace caravan::jinja {

/// Who wrote a byte. Only the template's bytes may spell a special token.
enum class Author : uint8_t { the_template, the_request };

/// A code point and the bytes that it takes in its string.
struct Character {
  char32_t code;
  size_t begin;
  size_t end;
};

/// These spend steps, and expect valid UTF-8.
Character character_at(std::string_view text, size_t begin);
Character character_before(std::string_view text, size_t end);
size_t count_characters(std::string_view text);
/// Where the character numbered `index` begins; the size of `text` if there are too few.
size_t offset_of_character(std::string_view text, size_t index);
void for_each_character(std::string_view text, FunctionRef<void(Character)> visit);

/// Valid UTF-8 of at most `max_text_size`, which remembers the author of each byte.
class Text {
 public:
  Text();
  explicit Text(std::string_view bytes, Author author = Author::the_template);
  Text(const Text& other);
  Text(Text&& other) noexcept;
  Text& operator=(Text&& other) noexcept;
  ~Text();

  std::string_view view() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  Text& operator+=(std::string_view template_bytes);
  Text& operator+=(const Text& other);
  void append(const Text& other, size_t begin, size_t end);
  /// Adds nothing if `times` is not positive.
  void append_repeated(const Text& other, int64_t times);
  void reserve(size_t bytes);

  Text slice(size_t begin, size_t end) const;
  /// What `rewrite` appends for each character, keeping that character's author.
  Text rewritten(FunctionRef<void(Character, std::string&)> rewrite) const;
  MarkedText to_marked_text() const;

 private:
  void append(std::string_view bytes, Author author);
  void mark(size_t begin, size_t end);

  std::basic_string<char, std::char_traits<char>, Metered<char>> bytes_;
  MeteredVector<Range> from_request_;
};

}  // namespace caravan::jinja
