#include "text/jinja/budget.h"

#include <algorithm>

#include "base/error.h"

namespace caravan::jinja {
namespace {

// What malloc adds to a block, which is much for the many small ones.
constexpr size_t block_overhead_bytes = 24;

struct Meters {
  uint64_t steps = 0;
  uint64_t memory_bytes = 0;
  uint32_t recursion = 0;
  uint32_t budgets = 0;
};

// Passing the meters along instead would add a parameter to every operation on a value.
thread_local Meters meters;

}  // namespace

StepBudget::StepBudget() {
  if (meters.budgets++ == 0) meters.steps = 0;
}

StepBudget::~StepBudget() { --meters.budgets; }

void spend(uint64_t steps) {
  meters.steps += steps;
  if (meters.steps > max_steps && meters.budgets > 0) {
    fail("rendering takes more than the limit of {} steps", max_steps);
  }
}

Descent::Descent() {
  spend();
  if (meters.recursion == max_recursion) {
    fail("recursion goes deeper than the limit of {} levels", max_recursion);
  }
  ++meters.recursion;
}

Descent::~Descent() { --meters.recursion; }

void* allocate_metered(size_t count, size_t size) {
  const uint64_t taken = std::min(meters.memory_bytes + block_overhead_bytes, max_memory.count);
  if (count > (max_memory.count - taken) / size) {
    fail("the values need more than the limit of {} of memory", to_string(max_memory));
  }
  const size_t bytes = count * size;
  spend(1 + bytes / 256);
  void* memory = ::operator new(bytes);
  meters.memory_bytes += bytes + block_overhead_bytes;
  return memory;
}

void free_metered(void* memory, size_t bytes) {
  meters.memory_bytes -= bytes + block_overhead_bytes;
  ::operator delete(memory);
}

}  // namespace caravan::jinja
