#include "compat/devices.h"

#include <fmt/core.h>

#include <climits>

#include "base/ascii.h"
#include "compat/words.h"

namespace caravan::compat {
namespace {

constexpr int most_parts = 64;

}  // namespace

bool is_own_gpu_name(std::string_view device) {
  const std::string name = ascii_lower(device);
  return name.starts_with("cuda") || name.starts_with("vulkan");
}

void choose_device(Line& line, const Given& given) {
  const std::string device = ascii_lower(given.value);
  if (is_among(device, "cpu,none,llvm")) return line.add(given, "--device", "cpu");
  if (device == "auto" || is_own_gpu_name(device)) return line.add(given, "--device", device);
  line.note_no_effect(given, "Caravan reaches GPUs through Vulkan, and takes the cards it finds");
}

void choose_vulkan_index(Line& line, const Given& given) {
  const int index = given.whole_number(-1, INT_MAX);
  line.add(given, "--device", index < 0 ? "cpu" : fmt::format("vulkan:{}", index));
}

void tune_gpus(Line& line, const Given& given) {
  line.note_no_effect(given, "--device names the GPUs, and the planner places the model on them");
}

void spread_over_devices(Line& line, const Given* tensor_parts, const Given* pipeline_stages) {
  if (tensor_parts == nullptr && pipeline_stages == nullptr) return;
  const auto count = [](const Given* given) {
    return given == nullptr ? 1 : given->whole_number(1, most_parts);
  };
  const int parts = count(tensor_parts);
  const int stages = count(pipeline_stages);
  const Given& source = tensor_parts != nullptr ? *tensor_parts : *pipeline_stages;
  line.add(source, "--tensor-parallel-size", std::to_string(parts * stages));
  if (stages == 1 || line.has("--split")) return;
  line.add(source, "--split", parts > 1 ? "auto" : "pipeline");
  if (parts > 1) {
    line.note(fmt::format("of {} by {} nodes, the planner chooses the split.", parts, stages));
  }
}

}  // namespace caravan::compat
