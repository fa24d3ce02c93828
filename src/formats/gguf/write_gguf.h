#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "base/units.h"
#include "formats/checkpoint.h"

namespace caravan {

/// Where a new GGUF file goes. The hooks are called on the caller's thread, and may throw to stop.
struct GgufOutput {
  std::function<void(std::span<const std::byte> bytes)> append;
  /// Calls `task(0)` to `task(count - 1)`, on any threads, and returns when all are done. Tasks
  /// never throw. If null, they run in turn.
  std::function<void(size_t count, const std::function<void(size_t)>& task)> run_tasks;
  /// Told of each append. May be null.
  std::function<void(Bytes done, Bytes total)> progress;
};

/// Writes a model as llama.cpp's converter would, with its tokenizer and chat template, holding a
/// few MiB of weights at a time. Matrices keep their types, but for the 4-bit ones that GGUF lacks:
/// those become Q4_0 or Q4_1. What GGUF cannot hold fails before anything is appended.
void write_gguf(const Checkpoint& checkpoint, const GgufOutput& output);

}  // namespace caravan
