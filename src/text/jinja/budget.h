#pragma once

// A template arrives with a downloaded model, so nothing that it does may be unbounded.
// The meters belong to the thread: a value must be destroyed by the thread that made it.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/units.h"

namespace caravan::jinja {

inline constexpr Bytes max_source_size = mebibytes(1);
inline constexpr uint32_t max_syntax_nesting = 200;
inline constexpr uint64_t max_steps = 20'000'000;
inline constexpr uint32_t max_recursion = 1000;
inline constexpr uint32_t max_value_nesting = 128;
inline constexpr uint64_t max_range_length = 100'000;  ///< As in Jinja's sandbox.
inline constexpr Bytes max_text_size = mebibytes(16);  ///< Of any string, and so of the output.
inline constexpr Bytes max_memory = mebibytes(48);

/// Allows `max_steps` while it lives. One made within the life of another shares its steps.
class StepBudget {
 public:
  StepBudget();
  StepBudget(const StepBudget&) = delete;
  ~StepBudget();
};

/// A step is about as much work as evaluating a variable. Fails once none is left.
void spend(uint64_t steps = 1);
/// For a pass at the speed of `memcmp` or a little less.
inline void spend_on_bytes(uint64_t bytes) { spend(bytes / 32); }

/// One level of recursion, and one step.
class Descent {
 public:
  Descent();
  Descent(const Descent&) = delete;
  ~Descent();
};

void* allocate_metered(size_t count, size_t size);
void free_metered(void* memory, size_t bytes);

/// An allocator that refuses to pass `max_memory`, and spends the steps that filling takes.
template <class T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <class Other>
  Metered(const Metered<Other>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(allocate_metered(count, sizeof(T))); }
  void deallocate(T* memory, size_t count) { free_metered(memory, count * sizeof(T)); }
  friend bool operator==(Metered, Metered) { return true; }
};

template <class T>
using MeteredVector = std::vector<T, Metered<T>>;

}  // namespace caravan::jinja
