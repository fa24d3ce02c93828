#include "cli/chat/line_source.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "chat/entry.h"
#include "cli/job/text_file.h"
#include "os/files.h"
#include "os/interrupt.h"

namespace caravan {

std::optional<std::string> read_input_briefly(size_t size) {
  constexpr int patience_ms = 100;
  pollfd input{STDIN_FILENO, POLLIN, 0};
  const bool is_ready = ::poll(&input, 1, patience_ms) > 0;
  throw_if_interrupted();
  if (!is_ready) return std::nullopt;
  std::string bytes(size, '\0');
  const ssize_t count = ::read(STDIN_FILENO, bytes.data(), size);
  if (count >= 0) return bytes.substr(0, count);
  if (errno == EINTR || errno == EAGAIN) return std::nullopt;
  if (errno == EIO || ::isatty(STDIN_FILENO) != 0) return "";  // The terminal is gone.
  fail("cannot read the input: {}. Give a terminal, a pipe or a file.", last_system_error());
}

void PipedLines::read_more() {
  pending_.erase(0, std::exchange(taken_, 0));
  if (pending_.size() > max_entry_size.count) {
    pending_.clear();
    refuse_long_entry();
  }
  const std::optional<std::string> more = read_input_briefly(kibibytes(64).count);
  has_ended_ = more == "";
  pending_ += more.value_or("");
}

void PipedLines::read_start() {
  while (!has_ended_ && pending_.size() < 3 && !pending_.ends_with('\n')) read_more();
  const bool is_utf16 = pending_.starts_with("\xFF\xFE") || pending_.starts_with("\xFE\xFF");
  while (is_utf16 && !has_ended_) read_more();
  pending_ = decode_text(std::move(pending_));
  has_started_ = true;
}

size_t PipedLines::await_line_end() {
  for (size_t searched = 0;; read_more()) {
    searched = std::min(unread().find_first_of("\r\n", searched), unread().size());
    if (searched < unread().size() || has_ended_) return searched;
  }
}

InputLine PipedLines::read(bool /*continues*/) {
  if (!has_started_) read_start();
  if (std::exchange(is_after_return_, false)) {
    while (!has_ended_ && unread().empty()) read_more();
    if (unread().starts_with('\n')) ++taken_;
  }
  const size_t end = await_line_end();
  const std::string_view rest = unread();
  if (rest.empty()) return {InputLine::Kind::end};
  const std::string_view line = rest.substr(0, end);
  has_noted_encoding_ = has_noted_encoding_ || note_other_encoding(line, "the input");
  is_after_return_ = rest.substr(end).starts_with('\r');
  taken_ += std::min(end + 1, rest.size());
  return {.text = repair_utf8(line)};
}

}  // namespace caravan
