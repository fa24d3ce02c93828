#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"

// What this process may really use. `root` is put before the paths in /proc and /sys, for tests.

namespace caravan {

/// Physical cores within its affinity mask and its cgroups' CPU quota; at least 1.
uint32_t usable_cores(const std::string& root = "");

/// The least of the machine's available memory and the room in its cgroups, v1 or v2, where file
/// cache that can be reclaimed counts as room.
Bytes usable_memory(const std::string& root = "");

/// The machine, or a cgroup with a limit.
struct MemoryLimit {
  std::string key;  ///< The same for every process under it, on this machine.
  Bytes room;
};
/// All that `usable_memory` is the least of, the machine first.
std::vector<MemoryLimit> memory_limits(const std::string& root = "");

/// What `ulimit -v` and `ulimit -d` leave to be mapped once so many more threads have their stacks.
std::optional<Bytes> address_space_room(uint32_t more_threads);

/// The cores' worth of time that its cgroups allow, if they set a limit.
std::optional<double> processor_quota(const std::string& root = "");

/// Says in a few words if a Raspberry Pi's firmware is slowing it down now; otherwise empty.
std::string processor_throttling(const std::string& root = "");

std::string host_name();
/// The same for all processes under one running kernel, whatever their containers.
std::string machine_identity(const std::string& root = "");

/// The part of `resident_memory` that no file backs, and so is not counted as room anywhere.
Bytes anonymous_memory();
Bytes resident_memory();
Bytes peak_resident_memory();

}  // namespace caravan
