#pragma once

#include <string>
#include <string_view>

#include "base/units.h"
#include "hub/hub.h"
#include "os/stopwatch.h"

namespace caravan {

/// To standard output, unbuffered. Fails if that is closed or full.
void print_answer(std::string_view text);

/// Whether `print_answer` has ever failed.
bool an_answer_was_lost();

/// A line on standard error, where everything but answers goes.
void print_note(std::string_view line);

/// Text on standard error as it comes, faint on a terminal unless `NO_COLOR` is set.
void print_aside(std::string_view text);

/// Whether it is a terminal, and one that understands escape sequences.
bool takes_escapes(int descriptor);

/// Shows the part done, rate and time left on one line of a terminal, and nothing in a pipe.
class ProgressBar {
 public:
  /// Another label starts another bar. It vanishes when complete, or before a note.
  void show(std::string_view label, Bytes done, Bytes total);
  void show_tokens(std::string_view label, uint64_t done, uint64_t total);

 private:
  void draw(std::string_view label, uint64_t done, uint64_t total, std::string (*amount)(uint64_t));

  std::string label_;
  uint64_t first_done_ = 0;
  Stopwatch since_start_;
  Stopwatch since_drawn_;
};

/// A bar for each file, and a line once it is complete.
PullProgress download_progress();

}  // namespace caravan
