#pragma once

#include <string>

namespace caravan {

/// The secret that a cluster's machines share, or none.
class Key {
 public:
  Key() = default;
  /// 32 to 1,024 hex digits in either case, as editors save them; lines that start with `#` are
  /// comments. An error names `source` and never shows the text.
  static Key parse(std::string text, const std::string& source);
  static Key random();

  explicit operator bool() const { return !digits_.empty(); }
  const std::string& digits() const { return digits_; }

 private:
  std::string digits_;
};

/// `caravan/key` in `XDG_CONFIG_HOME` or `~/.config`; empty for a user without a home.
std::string default_key_path();

/// The one in `CARAVAN_KEY`, or none.
Key key_from_environment();

/// From `key_file` unless that is empty, else from `CARAVAN_KEY`, else from the default file if it
/// exists; else none.
Key find_key(const std::string& key_file);

/// Makes the file, for its owner's eyes only. False if there is one already, which is left alone.
bool save_key(const Key& key, const std::string& path);

}  // namespace caravan
