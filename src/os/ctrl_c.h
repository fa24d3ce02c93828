#pragma once

namespace caravan {

/// While it lives, Ctrl-C ends one piece of work and never the program. It needs
/// `catch_interrupts`, and there is one at a time.
class CtrlC {
 public:
  enum class Effect {
    interrupt,  ///< `throw_if_interrupted` throws.
    /// Only `was_pressed` says so. Work that has not ended 2 s later is interrupted by another.
    request,
  };

  CtrlC();
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;
  ~CtrlC();

  /// It starts as `request`. Lifts an interruption that Ctrl-C has caused, but no other signal's.
  static void set_effect(Effect effect);
  /// Back to how it started, as if it had never been pressed.
  static void reset();
  static bool was_pressed();
};

}  // namespace caravan
