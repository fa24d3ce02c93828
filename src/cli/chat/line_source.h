#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace caravan {

struct InputLine {
  enum class Kind { text, abandoned, end };
  Kind kind = Kind::text;
  std::string text;  ///< UTF-8, without its end. Pasted text may have line feeds inside.
};

/// Where a chat's input comes from.
class LineSource {
 public:
  virtual ~LineSource() = default;

  /// Blocks. `continues` says that the line will add to an unfinished entry.
  virtual InputLine read(bool continues) = 0;
};

/// Reads at most `size` bytes of standard input, waiting for a moment only: empty at the input's
/// end, and nothing if none came. Throws `ErrorKind::interrupted` after a signal.
std::optional<std::string> read_input_briefly(size_t size);

/// Standard input as it comes, for pipes and files. It may have a byte-order mark or CRLF. UTF-16
/// is read to its end first.
class PipedLines final : public LineSource {
 public:
  InputLine read(bool continues) override;

 private:
  void read_more();
  void read_start();
  size_t await_line_end();
  std::string_view unread() const { return std::string_view(pending_).substr(taken_); }

  std::string pending_;
  size_t taken_ = 0;  ///< Of `pending_`. Erasing it line by line would be quadratic.
  bool has_started_ = false;
  bool has_ended_ = false;
  bool is_after_return_ = false;
  bool has_noted_encoding_ = false;
};

}  // namespace caravan
