// The two functions newer than glibc 2.34 that Debian 12's C++ runtime calls. The linker's --wrap
// sends those calls here.

#include <dlfcn.h>
#include <link.h>
#include <sys/random.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <span>

extern "C" uint32_t __wrap_arc4random() {
  uint32_t value = 0;
  while (::getrandom(&value, sizeof value, 0) != sizeof value) {
    if (errno != EINTR) std::abort();
  }
  return value;
}

#if __GLIBC_PREREQ(2, 35)
// For the unwinder, which reads only `dlfo_eh_frame`.
extern "C" int __wrap__dl_find_object(void* address, dl_find_object* result) {
  struct Search {
    uintptr_t address;
    void* unwind_table;
  } search{reinterpret_cast<uintptr_t>(address), nullptr};
  const auto look_in = [](dl_phdr_info* object, size_t /*size*/, void* data) {
    Search& wanted = *static_cast<Search*>(data);
    wanted.unwind_table = nullptr;
    bool holds_address = false;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD) holds_address |= wanted.address - start < segment.p_memsz;
      if (segment.p_type == PT_GNU_EH_FRAME) wanted.unwind_table = reinterpret_cast<void*>(start);
    }
    return static_cast<int>(holds_address);
  };
  if (::dl_iterate_phdr(look_in, &search) == 0) return -1;
  *result = {};
  result->dlfo_eh_frame = search.unwind_table;
  return 0;
}
#endif
