#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace caravan::grammar {

struct Repetition {
  uint32_t least;
  uint32_t most;  ///< UINT32_MAX if unbounded.
};

/// What the parsers of GBNF and of regular expressions share: a place in a text, and errors that
/// name it.
class Scanner {
 public:
  /// `what` names the text in messages.
  Scanner(std::string_view text, std::string what);

  std::string_view rest() const { return rest_; }
  bool at_end() const { return rest_.empty(); }
  bool at_one_of(std::string_view bytes) const;
  bool take(std::string_view word);
  std::string_view take_while(std::string_view bytes);
  void expect(std::string_view word);

  char32_t character();
  char32_t hexadecimal(size_t digits);
  /// `*`, `+`, `?`, `{n}`, `{n,}`, `{,m}` or `{n,m}`, if that comes next.
  std::optional<Repetition> repetition();
  void check_depth(uint32_t depth) const;

  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  std::optional<uint32_t> count();

  std::string_view text_;
  std::string_view rest_;
  std::string what_;
};

}  // namespace caravan::grammar
