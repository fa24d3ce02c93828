#include "os/mapping.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

#include "base/error.h"
#include "os/files.h"

namespace caravan {
namespace {

size_t system_page_bytes() { return ::sysconf(_SC_PAGESIZE); }

std::span<std::byte> whole_pages_within(std::span<std::byte> memory) {
  const size_t page = system_page_bytes();
  const size_t skipped = (page - reinterpret_cast<uintptr_t>(memory.data()) % page) % page;
  if (skipped >= memory.size()) return {};
  return memory.subspan(skipped, (memory.size() - skipped) / page * page);
}

}  // namespace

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

void release_pages(std::span<std::byte> memory) {
  const std::span<std::byte> pages = whole_pages_within(memory);
  if (!pages.empty()) ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

Bytes resident_part(std::span<std::byte> memory) {
  const size_t page = system_page_bytes();
  std::array<unsigned char, 4096> states{};
  Bytes resident;
  for (std::span<std::byte> left = whole_pages_within(memory); !left.empty();) {
    const size_t count = std::min(left.size() / page, states.size());
    if (::mincore(left.data(), count * page, states.data()) != 0) break;
    for (size_t i = 0; i < count; ++i) resident += {(states[i] & 1U) * page};
    left = left.subspan(count * page);
  }
  return resident;
}

}  // namespace caravan
