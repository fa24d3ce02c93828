#include "base/wire.h"

#include "comm/tcp/protocol.h"
#include "fuzz/targets.h"
#include "node/load_messages.h"
#include "node/messages.h"
#include "plan/resources.h"
#include "program/validate.h"
#include "support/small_job.h"

namespace caravan::fuzz {
namespace {

using OtherMessage =
    std::variant<tcp::Message, NodeResources, NodeReport, LoadTerms, std::vector<StepCost>>;

template <class... Parts>
std::string written(const Parts&... parts) {
  std::vector<std::byte> bytes;
  WireWriter writer(bytes);
  (writer.put(parts), ...);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

WireReader reader_of(std::string_view bytes) { return WireReader(std::as_bytes(std::span(bytes))); }

void read_other_message(std::string_view input) {
  const std::string once = written(reader_of(input).take<OtherMessage>());
  ensure(written(reader_of(once).take<OtherMessage>()) == once, "a message survives the wire");
}

void run_job(std::string_view input) {
  WireReader reader = reader_of(input);
  const auto assignment = reader.take<Assignment>();
  validate_assignment(assignment, rank_at(1), 3);
  const auto step = reader.take<Step>();
  validate_step(step, assignment);
  if (assignment.stage() != nullptr) load_noise_and_run(assignment, step);
}

}  // namespace

std::vector<std::string> wire_seeds() {
  std::vector<std::string> seeds{"caravan 2 0.1.0 key"};
  for (uint32_t variant = 0; variant < honest_variants; ++variant) {
    seeds.push_back("j" + written(honest_assignment(variant), honest_step()));
  }
  const tcp::LinkOrder order{.epoch = 1, .members = {{"a"}, {"b"}}};
  for (const OtherMessage& message : std::initializer_list<OtherMessage>{
           tcp::Message(order), NodeResources(), NodeReport(), LoadTerms()}) {
    seeds.push_back("m" + written(message));
  }
  return seeds;
}

// After `j` an Assignment and a Step, after `m` any other message, or else a greeting.
void wire(std::string_view input) {
  if (input.starts_with('j')) return run_job(input.substr(1));
  if (input.starts_with('m')) return read_other_message(input.substr(1));
  tcp::Greeting::parse(input);
}

}  // namespace caravan::fuzz
