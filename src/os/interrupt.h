#pragma once

namespace caravan {

/// From now on SIGINT, SIGTERM and SIGHUP only raise a flag, so that work can unwind and clean up;
/// a second one ends the process. For programs: a library leaves signals to its host.
void catch_interrupts();

/// The signal that was caught, or 0.
int interrupting_signal();

/// Long loops and waits call this. Throws `ErrorKind::interrupted` once a signal was caught.
void throw_if_interrupted();

}  // namespace caravan
