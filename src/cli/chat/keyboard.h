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

  /// Between these two, Ctrl-C and Ctrl-Z are keys like any other, and send no signal.
  void begin_reading();
  void end_reading() { set_quiet_mode(0); }
  /// As Ctrl-Z would. Returns once the job goes on.
  void suspend();

  static constexpr char32_t end_of_input = 0x110000;
  /// Waits for a moment only, and gives nothing if no whole character came. Keys are read one by
  /// one, so that those typed after the chat's end are left for the shell.
  std::optional<char32_t> read_briefly(size_t bytes_at_once = 1);
  /// What follows `paste_start`, with line feeds for its line ends. Of more than `max_entry_size`
  /// it keeps just enough to be refused.
  std::string read_paste();

 private:
  void set_quiet_mode(tcflag_t also_off);
  void give_back();
  void mark_pastes(bool on);

  std::FILE* screen_;
  termios usual_{};
  std::string bytes_;  ///< Read, but not yet given out.
};

}  // namespace caravan
