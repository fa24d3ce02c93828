#include "backend/profiler.h"

#include <algorithm>
#include <array>

namespace caravan {
namespace {

// In the order of `Operation`.
constexpr std::array<const char*, std::variant_size_v<Operation>> operation_names{
    "product", "norm", "norm", "norm",      "norm",    "quantize", "reorder",     "exchange",
    "norm",    "rope", "rope", "attention", "routing", "routing",  "keep outputs"};

ProfileEntry describe_operation(const Program& program, const Operation& operation) {
  const auto* project = std::get_if<Project>(&operation);
  if (project == nullptr) return {.name = operation_names.at(operation.index())};

  const Weight& matrix = program[project->linear.matrix];
  std::string role = matrix.name.substr(0, matrix.name.rfind('.'));
  role = project->output == program.logits ? "output" : role.substr(role.rfind('.') + 1);
  return {.name = fmt::format("{}{} {}", role, project->up ? "+up" : "", info(matrix.type).name),
          .integer = program[project->linear.input].storage == Storage::quantized};
}

}  // namespace

Profiler::Profiler(const Program& program) {
  for (const Operation& operation : program.operations) {
    ProfileEntry entry = describe_operation(program, operation);
    entry_of_.push_back(std::ranges::find(entries_, entry.name, &ProfileEntry::name) -
                        entries_.begin());
    if (entry_of_.back() < entries_.size()) continue;
    entries_.push_back(entry);
    entry.decoding = true;
    entries_.push_back(entry);
  }
}

std::vector<ProfileEntry> Profiler::entries() const {
  std::vector<ProfileEntry> used = entries_;
  std::erase_if(used, [](const ProfileEntry& entry) { return entry.seconds == 0; });
  return used;
}

}  // namespace caravan
