#include "os/resources.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <set>
#include <vector>

#include "base/checked.h"

namespace caravan {
namespace {

// The number that a file starts with, or that follows the word `key`. Nothing for "max" or −1.
std::optional<uint64_t> number_in(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  std::string word;
  while (!key.empty() && file >> word && word != key) {
  }
  if (!(file >> word) || word[0] < '0' || word[0] > '9') return std::nullopt;
  return std::strtoull(word.c_str(), nullptr, 10);
}

// The folders of this process's cgroups and of all above them, since any may set the limit. In a
// container the listed path may not exist, and its own limits are then at the top.
std::vector<std::string> cgroup_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    const bool version_2 = controllers.empty();
    if (!version_2 && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    const std::string top = root + "/sys/fs/cgroup" + (version_2 ? "" : "/" + controller);
    for (; path.size() > 1 && path[0] == '/'; path.erase(path.rfind('/')))
      folders.push_back(top + path);
    folders.push_back(top);
  }
  return folders;
}

uint64_t physical_cores(const std::string& root) {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  std::set<uint64_t> cores;
  for (uint64_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const auto siblings =
        fmt::format("{}/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", root, cpu);
    cores.insert(number_in(siblings).value_or(cpu));
  }
  return cores.size();
}

std::optional<uint64_t> cpu_quota(const std::string& folder) {
  auto quota = number_in(folder + "/cpu.cfs_quota_us");
  auto period = number_in(folder + "/cpu.cfs_period_us");
  if (!quota) {
    quota = number_in(folder + "/cpu.max");
    if (quota) period = number_in(folder + "/cpu.max", std::to_string(*quota));
  }
  if (!quota || period.value_or(0) == 0) return std::nullopt;
  return ceil_div(*quota, *period);
}

std::optional<uint64_t> memory_room(const std::string& folder) {
  const auto version_1_limit = number_in(folder + "/memory.limit_in_bytes");
  const auto limit = version_1_limit ? version_1_limit : number_in(folder + "/memory.max");
  if (!limit) return std::nullopt;
  uint64_t used =
      number_in(folder + (version_1_limit ? "/memory.usage_in_bytes" : "/memory.current"))
          .value_or(0);
  for (const std::string cache : {"active_file", "inactive_file"}) {
    const auto size =
        number_in(folder + "/memory.stat", version_1_limit ? "total_" + cache : cache);
    used -= std::min(used, size.value_or(0));
  }
  return *limit - std::min(*limit, used);
}

}  // namespace

uint32_t usable_cores(const std::string& root) {
  uint64_t cores = physical_cores(root);
  for (const std::string& folder : cgroup_folders(root, "cpu")) {
    cores = std::min(cores, cpu_quota(folder).value_or(cores));
  }
  return std::max<uint32_t>(cores, 1);
}

Bytes usable_memory(const std::string& root) {
  uint64_t room =
      kibibytes(number_in(root + "/proc/meminfo", "MemAvailable:").value_or(uint64_t{1} << 40))
          .count;
  for (const std::string& folder : cgroup_folders(root, "memory")) {
    room = std::min(room, memory_room(folder).value_or(room));
  }
  return {room};
}

Bytes resident_memory() { return kibibytes(number_in("/proc/self/status", "VmRSS:").value_or(0)); }

Bytes peak_resident_memory() {
  return kibibytes(number_in("/proc/self/status", "VmHWM:").value_or(0));
}

}  // namespace caravan
