#include "base/wire.h"

#include "fuzz/targets.h"
#include "program/validate.h"
#include "support/small_job.h"

namespace caravan::fuzz {

std::vector<std::string> wire_seeds() {
  std::vector<std::string> seeds;
  for (const uint32_t variant : {0, 1, 2, 3}) {
    std::vector<std::byte> bytes;
    WireWriter writer(bytes);
    writer.put(honest_assignment(variant));
    writer.put(honest_step());
    seeds.emplace_back(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return seeds;
}

// An Assignment, then a Step.
void wire(std::string_view input) {
  WireReader reader(std::as_bytes(std::span(input)));
  const auto assignment = reader.take<Assignment>();
  validate_assignment(assignment, rank_at(1), 3);
  const auto step = reader.take<Step>();
  validate_step(step, assignment);
  if (assignment.stage() != nullptr) load_noise_and_run(assignment, step);
}

}  // namespace caravan::fuzz
