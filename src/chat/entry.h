#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"

namespace caravan {

inline constexpr Bytes max_entry_size = mebibytes(4);

/// One thing that the user has entered: a message, or a command with its argument.
struct Entry {
  std::string command;  ///< In lower case and with its slash; empty for a message.
  std::string text;

  bool operator==(const Entry&) const = default;
};

/// Joins lines into entries. A line that ends in a backslash goes on, and so does a text between
/// `"""` and `"""`, which is never a command.
class EntryBuilder {
 public:
  /// Takes a line without its end; a pasted one may have line feeds inside. Returns the entry that
  /// it completes, unless that is blank. Fails, and starts afresh, beyond `max_entry_size`.
  std::optional<Entry> add(std::string_view line);
  /// At the end of the input: what was left open.
  std::optional<Entry> finish();
  bool is_open() const { return is_quoted_ || !text_.empty(); }

 private:
  std::string text_;
  bool is_quoted_ = false;
};

[[noreturn]] void refuse_long_entry();

}  // namespace caravan
