#pragma once

#include <cmath>

#include "kernels/vector/lanes.h"

namespace caravan::reference {

/// Runs the functions of `vector/functions.h` on single values.
struct OneLane : vector::Lanes<1> {
  static Floats fma(Floats a, Floats b, Floats c) { return Floats{std::fma(a[0], b[0], c[0])}; }
};

}  // namespace caravan::reference
