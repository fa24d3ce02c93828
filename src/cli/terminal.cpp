#include "cli/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/utf8.h"
#include "os/files.h"

namespace caravan {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";

// Whether a bar stands on the current line, which a note must then erase.
bool bar_on_screen = false;

void write_to_standard_error(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void erase_bar() {
  if (bar_on_screen) write_to_standard_error(erase_line);
  bar_on_screen = false;
}

size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void print_answer(std::string_view text) {
  static const std::string name = "the output";
  write_all(STDOUT_FILENO, std::as_bytes(std::span(text)), name);
}

void print_note(std::string_view line) {
  erase_bar();
  write_to_standard_error(fmt::format("{}\n", line));
}

void ProgressBar::show(std::string_view label, Bytes done, Bytes total) {
  if (label != label_ || done < first_done_) {
    label_ = label;
    first_done_ = done;
    since_start_ = {};
  }
  if (done >= total) return erase_bar();
  constexpr double seconds_between_frames = 0.1;
  if (since_drawn_.seconds() < seconds_between_frames || ::isatty(STDERR_FILENO) == 0) return;
  since_drawn_ = {};

  constexpr size_t width = 20;
  const double part = static_cast<double>(done.count) / static_cast<double>(total.count);
  std::string line = fmt::format("{} [{:<{}}] {:.0f}% of {}", printable(label, 24),
                                 std::string(static_cast<size_t>(part * width), '#'), width,
                                 100 * part, to_string(total));
  if (done > first_done_) {
    const double rate =
        static_cast<double>(done.count - first_done_.count) / since_start_.seconds();
    line += fmt::format(", {}/s, {:.0f} s left", to_string(Bytes{static_cast<uint64_t>(rate)}),
                        static_cast<double>(total.count - done.count) / rate);
  }
  // A line that wraps could not be erased.
  write_to_standard_error(fmt::format(
      "{}{}", erase_line, printable(line, std::max<size_t>(terminal_columns(), 3) - 2)));
  bar_on_screen = true;
}

PullProgress download_progress() {
  return [bar = ProgressBar(), finished = std::string()](std::string_view file, Bytes done,
                                                         Bytes total) mutable {
    bar.show(file, done, total);
    if (done < total || file == finished) return;
    finished = file;
    print_note(fmt::format("got {} ({})", printable(file), to_string(total)));
  };
}

}  // namespace caravan
