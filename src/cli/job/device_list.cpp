#include "cli/job/device_list.h"

#include <poll.h>
#include <sys/wait.h>
#include <nlohmann/json.hpp>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/wire.h"
#include "cli/terminal.h"
#include "kernels/kernel_set.h"
#include "node/gpu.h"
#include "os/descriptor.h"
#include "os/interrupt.h"
#include "os/resources.h"

namespace caravan {
namespace {

// Several cards that must first wake up take a few seconds each.
constexpr int driver_patience_s = 30;

[[noreturn]] void write_devices_and_exit(int pipe) {
  // What drivers print is no part of an answer.
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  const VulkanDevices found = list_vulkan_devices();
  std::vector<std::byte> bytes;
  WireWriter writer(bytes);
  writer.put(found.devices);
  writer.put(found.absence);
  ::_exit(::write(pipe, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()) ? 0 : 1);
}

// Nothing if the writer falls silent, or a signal comes.
std::optional<std::vector<std::byte>> read_until_closed(int pipe) {
  std::vector<std::byte> bytes;
  std::array<std::byte, 4096> part{};
  for (pollfd ready{pipe, POLLIN, 0}; ::poll(&ready, 1, 1000 * driver_patience_s) == 1;) {
    const ssize_t length = ::read(pipe, part.data(), part.size());
    if (length <= 0) return bytes;
    bytes.insert(bytes.end(), part.begin(), part.begin() + length);
  }
  return std::nullopt;
}

const char* kind_name(VulkanDevice::Kind kind) {
  switch (kind) {
    case VulkanDevice::Kind::discrete: return "discrete";
    case VulkanDevice::Kind::integrated: return "integrated";
    case VulkanDevice::Kind::software: break;
  }
  return "software";
}

std::string device_line(const VulkanDevice& device) {
  std::string line = fmt::format(
      "{:<9} {}, {}: {} {} of {}", gpu_name(device.index), printable(device.name),
      kind_name(device.kind), to_string(device.free_memory),
      device.reports_free_memory ? "free" : "taken as free", to_string(device.total_memory));
  if (!device.obstacle.empty()) line += fmt::format("; unusable: {}", device.obstacle);
  return line + "\n";
}

}  // namespace

VulkanDevices list_devices_apart() {
  std::array<int, 2> ends{-1, -1};
  const bool piped = ::pipe(ends.data()) == 0;
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  const pid_t child = piped ? ::fork() : -1;
  if (child < 0) return {.absence = "no process could be started to ask Vulkan's drivers"};
  if (child == 0) write_devices_and_exit(writing.number());
  writing = {};
  const std::optional<std::vector<std::byte>> bytes = read_until_closed(reading.number());
  ::kill(child, SIGKILL);
  while (::waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  throw_if_interrupted();
  if (!bytes) {
    return {.absence = fmt::format("a Vulkan driver gave no answer in {} s", driver_patience_s)};
  }
  if (bytes->empty()) return {.absence = "a Vulkan driver crashed"};
  WireReader reader(*bytes);
  return {reader.take<std::vector<VulkanDevice>>(), reader.take<std::string>()};
}

std::string name_and_model(const VulkanDevice& device) {
  return fmt::format("{} ({})", gpu_name(device.index), printable(device.name));
}

void show_instruction_sets(const Output& output) {
  Json names = Json::array();
  for (const InstructionSet& set : available_instruction_sets()) {
    output.text(fmt::format("{}\n", set.name));
    names.push_back(set.name);
  }
  output.result({{"isas", names}});
}

void show_devices(const Output& output) {
  const VulkanDevices found = list_devices_apart();
  const Bytes memory = usable_memory();
  output.text(fmt::format("{:<9} {} core{}: {} free\n", "cpu", usable_cores(),
                          usable_cores() == 1 ? "" : "s", to_string(memory)));
  Json devices = {{{"device", "cpu"}, {"kind", "cpu"}, {"free_bytes", memory.count}}};
  for (const VulkanDevice& device : found.devices) {
    output.text(device_line(device));
    devices.push_back({{"device", gpu_name(device.index)},
                       {"kind", kind_name(device.kind)},
                       {"free_bytes", device.free_memory.count},
                       {"total_bytes", device.total_memory.count},
                       {"name", device.name},
                       {"vendor", device.vendor},
                       {"problem", device.obstacle.empty() ? Json() : Json(device.obstacle)}});
  }
  if (found.devices.empty()) print_note(fmt::format("note: there is no GPU: {}.", found.absence));
  output.result({{"devices", devices}});
}

}  // namespace caravan
