#include "cli/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/utf8.h"
#include "os/files.h"

namespace caravan {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";

// Whether a bar stands on the current line, which a note must then erase.
std::atomic<bool> bar_on_screen = false;
std::atomic<bool> answer_line_open = false;
std::atomic<bool> answer_was_lost = false;

void write_to_standard_error(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void erase_bar() {
  if (bar_on_screen) write_to_standard_error(erase_line);
  bar_on_screen = false;
}

// A note or a bar in the middle of an answer must not overwrite its line.
void end_open_line() {
  if (answer_line_open.exchange(false) && ::isatty(STDOUT_FILENO) != 0 &&
      ::isatty(STDERR_FILENO) != 0)
    write_to_standard_error("\n");
}

size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void print_answer(std::string_view text) {
  static const std::string name = "the output";
  erase_bar();
  try {
    write_all(STDOUT_FILENO, std::as_bytes(std::span(text)), name);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::interrupted) answer_was_lost = true;
    throw;
  }
  if (!text.empty()) answer_line_open = !text.ends_with('\n');
}

bool an_answer_was_lost() { return answer_was_lost; }

void print_note(std::string_view line) {
  erase_bar();
  if (!line.empty()) end_open_line();
  answer_line_open = false;
  write_to_standard_error(fmt::format("{}\n", line));
}

void print_aside(std::string_view text) {
  const char* no_colour = std::getenv("NO_COLOR");
  const bool is_faint =
      takes_escapes(STDERR_FILENO) && (no_colour == nullptr || *no_colour == '\0');
  erase_bar();
  write_to_standard_error(is_faint ? fmt::format("\x1b[2m{}\x1b[0m", text) : text);
  if (!text.empty()) answer_line_open = !text.ends_with('\n');
}

bool takes_escapes(int descriptor) {
  const char* kind = std::getenv("TERM");
  return ::isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void ProgressBar::show(std::string_view label, Bytes done, Bytes total) {
  draw(label, done.count, total.count, [](uint64_t count) { return to_string(Bytes{count}); });
}

void ProgressBar::show_tokens(std::string_view label, uint64_t done, uint64_t total) {
  draw(label, done, total, [](uint64_t count) { return fmt::format("{} tokens", count); });
}

void ProgressBar::draw(std::string_view label, uint64_t done, uint64_t total,
                       std::string (*amount)(uint64_t)) {
  if (label != label_ || done < first_done_) {
    label_ = label;
    first_done_ = done;
    since_start_ = {};
  }
  if (done >= total) return erase_bar();
  constexpr double seconds_between_frames = 0.1;
  if (since_drawn_.seconds() < seconds_between_frames || !takes_escapes(STDERR_FILENO)) return;
  since_drawn_ = {};

  constexpr size_t width = 20;
  const double part = static_cast<double>(done) / static_cast<double>(total);
  std::string line = fmt::format("{} [{:<{}}] {:.0f}% of {}", printable(label, 24),
                                 std::string(static_cast<size_t>(part * width), '#'), width,
                                 100 * part, amount(total));
  if (done > first_done_) {
    const double rate = static_cast<double>(done - first_done_) / since_start_.seconds();
    line += fmt::format(", {}/s, {:.0f} s left", amount(static_cast<uint64_t>(rate)),
                        static_cast<double>(total - done) / rate);
  }
  end_open_line();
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
