#include "cli/job/device_choice.h"

#include <glob.h>

#include <cstdlib>

#include "base/ascii.h"
#include "cli/job/device_list.h"
#include "cli/terminal.h"
#include "node/gpu.h"

namespace caravan {
namespace {

using Kind = DeviceChoice::Kind;
using Devices = std::vector<VulkanDevice>;

constexpr uint32_t max_device_index = 255;
constexpr const char* see_the_list = "See `caravan --device list`, or use --device cpu.";

[[noreturn]] void reject_devices(const char* source, const std::string& text) {
  fail_as(ErrorKind::usage,
          "{} got \"{}\", but takes auto, cpu, list, vulkan, cuda, or a list such as "
          "vulkan:0,1 or cpu,cuda:0, in which cpu comes first.",
          source, printable(text));
}

// Takes a leading `word` off the text.
bool take_word(std::string_view& text, std::string_view word) {
  const bool there = text.starts_with(word);
  if (there) text.remove_prefix(word.size());
  return there;
}

// Also as llama.cpp has it: "CUDA0,CUDA1", "Vulkan1" and "none".
void parse_devices(const char* source, const std::string& text, DeviceChoice& choice) {
  std::string plain = ascii_lower(text);
  std::erase(plain, ' ');
  choice = {.count = choice.count};
  if (plain == "auto") return;
  choice.kind = Kind::cpu;
  if (plain == "cpu" || plain == "none") return;
  std::string_view rest = plain;
  choice.with_cpu = take_word(rest, "cpu,");
  choice.kind = rest.starts_with("cuda") ? Kind::cuda : Kind::vulkan;
  const std::string_view word = choice.kind == Kind::cuda ? "cuda" : "vulkan";
  if (!rest.starts_with(word)) reject_devices(source, text);
  if (rest == word) return;
  do {
    if (take_word(rest, word)) take_word(rest, ":");
    uint32_t& index = choice.indices.emplace_back();
    const auto number = std::from_chars(rest.data(), rest.data() + rest.size(), index);
    if (number.ec != std::errc() || index > max_device_index) reject_devices(source, text);
    rest.remove_prefix(number.ptr - rest.data());
  } while (take_word(rest, ","));
  if (!rest.empty()) reject_devices(source, text);
}

// Loading drivers takes a tenth of a second or more, which a machine without cards is spared. A
// board's own GPU is on no PCI bus, and so has no vendor there.
bool may_have_cards() {
  glob_t found{};
  const bool has_node = ::glob("{/sys/class/drm/renderD*/device/vendor,/dev/nvidiactl,/dev/dxg}",
                               GLOB_BRACE, nullptr, &found) == 0;
  ::globfree(&found);
  return has_node || std::getenv("VK_ICD_FILENAMES") != nullptr ||
         std::getenv("VK_DRIVER_FILES") != nullptr;
}

// Those that CUDA_VISIBLE_DEVICES lists, if it is set.
Devices nvidia_cards(Devices devices) {
  std::erase_if(devices, [](const VulkanDevice& device) { return device.vendor != "NVIDIA"; });
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
  if (variable == nullptr) return devices;
  Devices visible;
  if (variable == std::string_view() || variable == std::string_view("-1")) return visible;
  for (const uint32_t index : parse_list("CUDA_VISIBLE_DEVICES", variable, max_device_index)) {
    if (index < devices.size()) visible.push_back(devices[index]);
  }
  return visible;
}

std::string why_not(const VulkanDevice& device) {
  if (!device.obstacle.empty()) {
    return fmt::format("{} is unusable: {}", name_and_model(device), device.obstacle);
  }
  return fmt::format(
      "{} is {}, which is used only when named: --device {}", name_and_model(device),
      device.kind == VulkanDevice::Kind::software ? "a software renderer" : "an integrated GPU",
      gpu_name(device.index));
}

Devices best_usable(Devices devices) {
  std::erase_if(devices, [](const VulkanDevice& device) { return !device.obstacle.empty(); });
  if (devices.empty()) return devices;
  const VulkanDevice::Kind best = std::ranges::min(devices, {}, &VulkanDevice::kind).kind;
  std::erase_if(devices, [best](const VulkanDevice& device) { return device.kind != best; });
  return devices;
}

Devices cards_or_note(const VulkanDevices& found) {
  Devices best = best_usable(found.devices);
  if (!best.empty() && best[0].kind == VulkanDevice::Kind::discrete) return best;
  print_note(fmt::format(
      "note: using the CPU, since {}.",
      found.devices.empty() ? found.absence : why_not((best.empty() ? found.devices : best)[0])));
  return {};
}

Devices named_devices(const DeviceChoice& choice, const VulkanDevices& found) {
  const char* word = choice.kind == Kind::cuda ? "cuda" : "vulkan";
  if (found.devices.empty()) {
    fail("--device {} needs a GPU, but {}. Install the card's Vulkan driver, or use --device cpu.",
         word, found.absence);
  }
  const Devices offered = choice.kind == Kind::cuda ? nvidia_cards(found.devices) : found.devices;
  if (offered.empty()) fail("--device cuda finds no NVIDIA card with Vulkan. {}", see_the_list);
  Devices chosen;
  for (const uint32_t index : choice.indices) {
    if (index >= offered.size()) {
      fail("there is no {0}:{1}; the last is {0}:{2}. {3}", word, index, offered.size() - 1,
           see_the_list);
    }
    chosen.push_back(offered[index]);
  }
  if (chosen.empty()) chosen = best_usable(offered);
  if (chosen.empty()) chosen = offered;
  for (const VulkanDevice& device : chosen) {
    if (!device.obstacle.empty()) fail("{}. {}", why_not(device), see_the_list);
  }
  // Two drivers for one integrated GPU, or two renderers, add nothing.
  const bool one_will_do = choice.indices.empty() && chosen[0].kind != VulkanDevice::Kind::discrete;
  if (one_will_do && choice.count == 0) chosen.resize(1);
  return chosen;
}

}  // namespace

void add_device_flags(Flags& flags, DeviceChoice& choice, NodeOptions& node) {
  flags.value("--device", "auto|cpu|vulkan[:I,...]|cuda[:I,...]",
              "Where this machine computes; `list` prints its devices (default: auto, its cards)",
              [&choice](const std::string& text) { parse_devices("--device", text, choice); });
  flags.then([&] {
    const char* usual = std::getenv("CARAVAN_DEVICE");
    if (usual != nullptr && *usual != '\0' && !flags.given("--device")) {
      parse_devices("CARAVAN_DEVICE", usual, choice);
    }
  });
  flags.value("--gpu-memory-utilization", "PART",
              "The most to take of each GPU's whole memory, as in 0.9 (default: all that is free)",
              [&node](const std::string& text) {
                node.gpu_memory_utilization =
                    parse_number<double>("--gpu-memory-utilization", text, 0.001, 1);
              });
}

std::vector<uint32_t> choose_gpus(const DeviceChoice& choice, VulkanDevices (&list)()) {
  if (choice.kind == Kind::cpu || (choice.kind == Kind::automatic && !may_have_cards())) return {};
  std::vector<uint32_t> gpus;
  for (const VulkanDevice& device :
       choice.kind == Kind::automatic ? cards_or_note(list()) : named_devices(choice, list())) {
    gpus.push_back(device.index);
  }
  if (gpus.empty() || choice.count == 0) return gpus;
  if (gpus.size() < choice.count) {
    fail("--tensor-parallel-size is {}, but only {} to be had. Lower it. {}", choice.count,
         gpus.size() == 1 ? "1 GPU is" : fmt::format("{} GPUs are", gpus.size()), see_the_list);
  }
  gpus.resize(choice.count);
  return gpus;
}

}  // namespace caravan
