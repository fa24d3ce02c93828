#include "os/mapping.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "base/error.h"
#include "os/files.h"

namespace caravan {

Mapping::Mapping(Bytes size, Sharing sharing) : size_(std::max<uint64_t>(size.count, 1)) {
  const int flags = MAP_ANONYMOUS | (sharing == Sharing::alone ? MAP_PRIVATE : MAP_SHARED);
  errno = ENOMEM;
  void* start = size.count > PTRDIFF_MAX
                    ? MAP_FAILED
                    : ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED) {
    fail_as(ErrorKind::does_not_fit,
            "this {}-bit process cannot have {} of memory: {}. Use more nodes, a smaller "
            "quantization or a shorter context.",
            8 * sizeof start, to_string(size), last_system_error());
  }
  // Streaming through weights on 4 KiB pages spends a tenth of its time on address translation.
  if (sharing == Sharing::alone) ::madvise(start, size_, MADV_HUGEPAGE);
  start_ = static_cast<std::byte*>(start);
}

Mapping::~Mapping() { ::munmap(start_, size_); }

void touch_pages(std::span<std::byte> memory) {
  constexpr size_t smallest_page = 4096;
  for (size_t i = 0; i < memory.size(); i += smallest_page) {
    *static_cast<volatile std::byte*>(&memory[i]) = {};
  }
}

}  // namespace caravan
