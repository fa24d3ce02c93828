#include "kernels/kernel_set.h"

#include <string>

#include "base/error.h"
#include "base/utf8.h"
#include "kernels/reference/reference.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace caravan {

// Each is constant data from a file built for that instruction set, so naming one runs none of it.
extern const KernelSet avx512_kernels, avx_vnni_kernels, avx2_kernels, sse41_kernels;
extern const KernelSet neon_i8mm_kernels, neon_dot_kernels, neon_kernels;

namespace {

#if defined(__x86_64__)

bool cpuid_bit(unsigned leaf, unsigned subleaf, size_t result, unsigned bit) {
  std::array<unsigned, 4> r{};
  return __get_cpuid_count(leaf, subleaf, r.data(), &r[1], &r[2], &r[3]) != 0 &&
         (r.at(result) >> bit & 1) != 0;
}

std::vector<InstructionSet> tuned_sets() {
  const bool f16c = cpuid_bit(1, 0, 2, 29);
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && f16c;
  const bool avx512 = __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
  std::vector<InstructionSet> sets;
  if (avx2 && avx512) sets.push_back({"avx512-vnni", &avx512_kernels});
  if (avx2 && cpuid_bit(7, 1, 0, 4)) sets.push_back({"avx-vnni", &avx_vnni_kernels});
  if (avx2) sets.push_back({"avx2", &avx2_kernels});
  if (__builtin_cpu_supports("sse4.1")) sets.push_back({"sse4.1", &sse41_kernels});
  return sets;
}

#elif defined(__aarch64__)

std::vector<InstructionSet> tuned_sets() {
  const bool dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  const bool i8mm = (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
  std::vector<InstructionSet> sets;
  if (dot && i8mm) sets.push_back({"neon-i8mm", &neon_i8mm_kernels});
  if (dot) sets.push_back({"neon-dot", &neon_dot_kernels});
  sets.push_back({"neon", &neon_kernels});
  return sets;
}

#else

std::vector<InstructionSet> tuned_sets() { return {}; }

#endif

}  // namespace

std::vector<InstructionSet> available_instruction_sets() {
  std::vector<InstructionSet> sets = tuned_sets();
  sets.push_back({"reference", &reference::kernels});
  return sets;
}

InstructionSet choose_instruction_set(std::string_view name) {
  std::string choices = "auto";
  for (const InstructionSet& set : available_instruction_sets()) {
    if (name == "auto" || name == set.name) return set;
    choices += fmt::format(", {}", set.name);
  }
  fail_as(ErrorKind::usage, "this processor has no kernel set \"{}\". Give --isa one of: {}.",
          printable(name), choices);
}

}  // namespace caravan
