// libFuzzer's entry points. CARAVAN_FUZZ_TARGET names the target; run.py runs them all.

#include <cstdlib>
#include <fstream>
#include <map>

#include "base/error.h"
#include "fuzz/targets.h"

namespace caravan::fuzz {
namespace {

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets{
      {"models", models},       {"tokenizers", tokenizers},
      {"templates", templates}, {"grammars", grammars},
      {"schemas", schemas},     {"replies", replies},
      {"requests", requests},   {"wire", wire}};
  const char* name = std::getenv("CARAVAN_FUZZ_TARGET");
  return targets.at(name != nullptr ? name : "");
}

void write_wire_seeds(const char* folder) {
  size_t number = 0;
  for (const std::string& seed : wire_seeds()) {
    std::ofstream(fmt::format("{}/seed-{}", folder, number++), std::ios::binary) << seed;
  }
}

}  // namespace
}  // namespace caravan::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  if (const char* folder = std::getenv("CARAVAN_WIRE_SEEDS"))
    caravan::fuzz::write_wire_seeds(folder);
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace caravan;  // NOLINT(google-build-using-namespace)
  static const fuzz::Target target = fuzz::chosen_target();
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
  }
  return 0;
}
