#include "compat/devices.h"

#include <fmt/core.h>

#include <climits>

#include "base/ascii.h"
#include "compat/words.h"

namespace caravan::compat {
namespace {

constexpr const char* computes_on_cpu = "Caravan computes on the CPU";
constexpr int most_parts = 64;

}  // namespace

void choose_device(Line& line, const Given& given) {
  const std::string device = ascii_lower(given.value);
  if (is_among(device, "cpu,none,llvm")) return line.add(given, "--device", "cpu");
  if (device == "auto") return line.add(given, "--device", "auto");
  line.note_no_effect(given, computes_on_cpu);
}

void choose_vulkan_index(Line& line, const Given& given) {
  if (given.whole_number(-1, INT_MAX) < 0) return line.add(given, "--device", "cpu");
  line.note_no_effect(given, computes_on_cpu);
}

void choose_gpu_layers(Line& line, const Given& given) {
  if (!is_among(given.value, "auto,all") && given.whole_number(-2, INT_MAX) == 0) {
    return line.add(given, "--device", "cpu");
  }
  line.note_no_effect(given, computes_on_cpu);
}

void tune_gpus(Line& line, const Given& given) { line.note_no_effect(given, computes_on_cpu); }

void spread_over_devices(Line& line, const Given* tensor_parts, const Given* pipeline_stages) {
  const auto count = [](const Given* given) {
    return given == nullptr ? 1 : given->whole_number(1, most_parts);
  };
  const int parts = count(tensor_parts);
  const int stages = count(pipeline_stages);
  if (parts * stages == 1) return;
  const Given& source = parts > 1 ? *tensor_parts : *pipeline_stages;
  if (line.has("--workers") || line.has("--local") || line.has("--shares")) {
    line.note(fmt::format("{} starts no nodes here, since other flags name them.", source.flag));
  } else {
    line.add(source, "--local", std::to_string(parts * stages));
  }
  if (line.has("--split")) return;
  if (parts > 1 && stages > 1) {
    line.note(fmt::format("of {} by {} nodes, the planner chooses the split.", parts, stages));
  } else {
    line.add(source, "--split", parts > 1 ? "tensor" : "pipeline");
  }
}

}  // namespace caravan::compat
