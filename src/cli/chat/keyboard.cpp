#include "cli/chat/keyboard.h"

#include <unistd.h>

#include <csignal>

#include "base/utf8.h"
#include "chat/entry.h"
#include "cli/chat/line_source.h"
#include "cli/terminal.h"
#include "os/stopwatch.h"

namespace caravan {

Keyboard::Keyboard(std::FILE* screen) : screen_(screen) {
  ::tcgetattr(STDIN_FILENO, &usual_);
  set_quiet_mode(0);
}

Keyboard::~Keyboard() { give_back(); }

// Each time, since a shell may have had the terminal meanwhile.
void Keyboard::begin_reading() {
  set_quiet_mode(ISIG);
  mark_pastes(true);
}

void Keyboard::set_quiet_mode(tcflag_t also_off) {
  termios quiet = usual_;
  quiet.c_lflag &= ~(ECHO | ICANON | also_off);
  quiet.c_iflag &= ~static_cast<tcflag_t>(ICRNL);
  quiet.c_cc[VMIN] = 1;
  quiet.c_cc[VTIME] = 0;
  ::tcsetattr(STDIN_FILENO, TCSADRAIN, &quiet);
}

void Keyboard::give_back() {
  mark_pastes(false);
  ::tcsetattr(STDIN_FILENO, TCSADRAIN, &usual_);
}

void Keyboard::mark_pastes(bool on) {
  if (takes_escapes(::fileno(screen_))) std::fputs(on ? "\x1b[?2004h" : "\x1b[?2004l", screen_);
  std::fflush(screen_);
}

void Keyboard::suspend() {
  termios editing{};
  ::tcgetattr(STDIN_FILENO, &editing);
  give_back();
  ::kill(0, SIGTSTP);
  ::tcsetattr(STDIN_FILENO, TCSADRAIN, &editing);
  mark_pastes(true);
}

std::optional<char32_t> Keyboard::read_briefly(size_t bytes_at_once) {
  while (bytes_.empty() || first_character(bytes_).state == Utf8Character::State::incomplete) {
    const std::optional<std::string> more = read_input_briefly(bytes_at_once);
    if (!more) return std::nullopt;
    if (more->empty()) return end_of_input;
    bytes_ += *more;
  }
  const Utf8Character character = first_character(bytes_);
  bytes_.erase(0, character.length);
  return character.code;
}

std::string Keyboard::read_paste() {
  constexpr std::string_view paste_end = "\x1b[201~";
  // A paste whose end was lost must not swallow the keys for ever.
  constexpr double longest_pause_s = 5;
  constexpr size_t kept = max_entry_size.count + 1;
  std::string text;
  char32_t last = 0;
  for (Stopwatch pause; pause.seconds() < longest_pause_s;) {
    const std::optional<char32_t> code = read_briefly(1024);
    if (code == end_of_input) break;
    if (!code) continue;
    pause = {};
    if (code != '\n' || last != '\r') append_utf8(text, code == '\r' ? '\n' : *code);
    last = *code;
    if (text.ends_with(paste_end)) return text.substr(0, text.size() - paste_end.size());
    const size_t most = kept + paste_end.size();
    if (text.size() > most) text.erase(kept, text.size() - most);
  }
  return text;
}

}  // namespace caravan
