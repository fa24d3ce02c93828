#include "engine/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

#include "base/checked.h"
#include "os/mapping.h"

namespace {

std::atomic<uint64_t>* shared_count = nullptr;

void count_allocation() {
  if (shared_count != nullptr) ++*shared_count;
}

}  // namespace

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

// A sanitizer keeps its own operator new, and calls this for each allocation.
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, size_t /*size*/) {
  count_allocation();
}

#else

// The other forms of new and delete call these.
void* operator new(size_t size, std::align_val_t alignment) {
  count_allocation();
  const auto multiple = static_cast<size_t>(alignment);
  void* memory = std::aligned_alloc(multiple, caravan::round_up(size + 1, multiple));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t size) {
  return operator new (size, std::align_val_t{__STDCPP_DEFAULT_NEW_ALIGNMENT__});
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

#endif

uint64_t caravan::allocation_count() {
  // Never unmapped, since allocations go on until the process ends.
  static const auto* const page =
      new Mapping({sizeof *shared_count}, Mapping::Sharing::with_children);
  if (shared_count == nullptr) shared_count = new (page->data()) std::atomic<uint64_t>(0);
  return *shared_count;
}
