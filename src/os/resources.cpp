#include "os/resources.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <set>
#include <vector>

namespace caravan {
namespace {

constexpr uint64_t no_limit = uint64_t{1} << 60;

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

std::optional<double> cpu_quota(const std::string& folder) {
  auto quota = number_in(folder + "/cpu.cfs_quota_us");
  auto period = number_in(folder + "/cpu.cfs_period_us");
  if (!quota) {
    quota = number_in(folder + "/cpu.max");
    if (quota) period = number_in(folder + "/cpu.max", std::to_string(*quota));
  }
  if (!quota || period.value_or(0) == 0) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

std::optional<uint64_t> memory_room(const std::string& folder) {
  const auto version_1_limit = number_in(folder + "/memory.limit_in_bytes");
  // Above `memory.high` a process lives, but crawls.
  const uint64_t limit =
      version_1_limit.value_or(std::min(number_in(folder + "/memory.max").value_or(no_limit),
                                        number_in(folder + "/memory.high").value_or(no_limit)));
  if (limit >= no_limit) return std::nullopt;
  uint64_t used =
      number_in(folder + (version_1_limit ? "/memory.usage_in_bytes" : "/memory.current"))
          .value_or(0);
  for (const std::string cache : {"active_file", "inactive_file"}) {
    const auto size =
        number_in(folder + "/memory.stat", version_1_limit ? "total_" + cache : cache);
    used -= std::min(used, size.value_or(0));
  }
  return limit - std::min(limit, used);
}

// Containers see one cgroup under different paths, but with the same inode.
std::string cgroup_key(const std::string& folder) {
  struct stat status {};
  return ::stat(folder.c_str(), &status) == 0 ? fmt::format("cgroup {}", status.st_ino) : folder;
}

Bytes own_status(const std::string& key) {
  return kibibytes(number_in("/proc/self/status", key).value_or(0));
}

uint64_t thread_stack_bytes() {
  pthread_attr_t attributes;
  size_t size = 0;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_getstacksize(&attributes, &size);
  ::pthread_attr_destroy(&attributes);
  return size;
}

}  // namespace

std::optional<double> processor_quota(const std::string& root) {
  std::optional<double> least;
  for (const std::string& folder : cgroup_folders(root, "cpu")) {
    if (const auto quota = cpu_quota(folder)) least = std::min(*quota, least.value_or(*quota));
  }
  return least;
}

uint32_t usable_cores(const std::string& root) {
  const auto cores = static_cast<double>(physical_cores(root));
  const double allowed = std::min(cores, std::ceil(processor_quota(root).value_or(cores)));
  return std::max(static_cast<uint32_t>(allowed), 1U);
}

std::vector<MemoryLimit> memory_limits(const std::string& root) {
  const auto available = number_in(root + "/proc/meminfo", "MemAvailable:");
  std::vector<MemoryLimit> limits{{"machine", kibibytes(available.value_or(uint64_t{1} << 40))}};
  for (const std::string& folder : cgroup_folders(root, "memory")) {
    if (const auto room = memory_room(folder)) limits.push_back({cgroup_key(folder), {*room}});
  }
  return limits;
}

Bytes usable_memory(const std::string& root) {
  return std::ranges::min(memory_limits(root), {}, &MemoryLimit::room).room;
}

std::optional<Bytes> address_space_room(uint32_t more_threads) {
  std::optional<Bytes> least;
  for (const auto& [resource, key] : {std::pair(RLIMIT_AS, "VmSize:"), {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const uint64_t used = own_status(key).count + more_threads * thread_stack_bytes();
    const Bytes room{limit.rlim_cur - std::min<uint64_t>(limit.rlim_cur, used)};
    least = std::min(room, least.value_or(room));
  }
  return least;
}

std::string processor_throttling(const std::string& root) {
  std::ifstream file(root + "/sys/devices/platform/soc/soc:firmware/get_throttled");
  uint32_t bits = 0;
  file >> std::hex >> bits;
  if ((bits & 0x1) != 0) return "its supply voltage is too low";
  if ((bits & 0xE) != 0) return "it is too hot";

  // The current frequency says nothing, since an idle processor is slow too.
  const std::string cpufreq = root + "/sys/devices/system/cpu/cpu0/cpufreq/";
  const uint64_t best_khz = number_in(cpufreq + "cpuinfo_max_freq").value_or(0);
  const uint64_t cap_khz = number_in(cpufreq + "scaling_max_freq").value_or(best_khz);
  if (10 * cap_khz >= 9 * best_khz) return "";
  return fmt::format("its clock is capped at {} of {} MHz", cap_khz / 1000, best_khz / 1000);
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string machine_identity(const std::string& root) {
  // Not /etc/machine-id, which boards flashed from one image share.
  std::ifstream file(root + "/proc/sys/kernel/random/boot_id");
  std::string identity;
  return file >> identity ? identity : host_name();
}

Bytes anonymous_memory() { return own_status("RssAnon:"); }

Bytes resident_memory() { return own_status("VmRSS:"); }

Bytes peak_resident_memory() { return own_status("VmHWM:"); }

}  // namespace caravan
