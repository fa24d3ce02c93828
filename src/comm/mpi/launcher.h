#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/function_ref.h"

namespace caravan {

/// What started this process as one of several, as its environment tells.
struct Launcher {
  std::string name;
  std::string mpi;  ///< "openmpi" or "mpich"; empty if no MPI can link its processes.
  uint32_t rank = 0;
  std::optional<uint32_t> size;  ///< A few launchers do not say.
  bool first_on_host = true;
};

/// Like `getenv`.
using ReadVariable = FunctionRef<const char*(const char* name)>;

/// Nothing if this process is alone. CARAVAN_MPI overrides the choice of MPI, and its value "off"
/// makes every process a run of its own.
std::optional<Launcher> find_launcher(ReadVariable variable);

}  // namespace caravan
