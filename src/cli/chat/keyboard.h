#pragma once

#include <termios.h>

#include <cstdio>
#include <optional>
#include <string>

namespace caravan {

/// The terminal on standard input. While this lives it marks pasted text, and holds back what is
/// typed ahead, unseen, until it is read.
class Keyboard {
 public:
  static constexpr const wchar_t* paste_start = L"\x1b[200~";

  /// `screen` is a stream to the same terminal.
  explicit Keyboard(std::FILE* screen);
  Keyboard(const Keyboard&) = delete;
  Keyboard& operator=(const Keyboard&) = delete;
  ~Keyboard();

  /// Again, after another program has had the terminal.
  void take();
  /// As Ctrl-Z would. Returns once the job goes on.
  void suspend();

  static constexpr char32_t end_of_input = 0x110000;
  /// Waits for a moment only, and gives nothing if no whole character came.
  std::optional<char32_t> read_briefly();
  /// What follows `paste_start`, with line feeds for its line ends. Of more than `max_entry_size`
  /// it keeps just enough to be refused.
  std::string read_paste();

 private:
  void give_back();
  void mark_pastes(bool on);

  std::FILE* screen_;
  termios usual_{};
  std::string bytes_;  ///< The start of a character.
};

}  // namespace caravan
