#pragma once

#include <string>
#include <string_view>

#include "base/units.h"
#include "hub/hub.h"
#include "os/stopwatch.h"

namespace caravan {

/// To standard output, unbuffered. Fails if that is closed or full.
void print_answer(std::string_view text);

/// A line on standard error, where everything but answers goes.
void print_note(std::string_view line);

/// Shows bytes done, rate and time left on one line of a terminal, and nothing in a pipe.
class ProgressBar {
 public:
  /// Another label starts another bar. It vanishes when complete, or before a note.
  void show(std::string_view label, Bytes done, Bytes total);

 private:
  std::string label_;
  Bytes first_done_;
  Stopwatch since_start_;
  Stopwatch since_drawn_;
};

/// A bar for each file, and a line once it is complete.
PullProgress download_progress();

}  // namespace caravan
