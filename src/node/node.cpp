#include "node/node.h"

#include "backend/cpu/cpu_backend.h"
#include "os/resources.h"
#include "os/stopwatch.h"

namespace caravan {

Node::Node(Assignment assignment, const NodeOptions& options, Transport& transport)
    : assignment_(std::move(assignment)),
      transport_(transport),
      backend_(make_cpu_backend(assignment_, *choose_instruction_set(options.isa).kernels,
                                {options.threads})) {}

void Node::run(const Step& step) {
  const Stopwatch watch;
  const double waited = report_.wait_seconds;
  backend_->run(step, *this);
  report_.compute_seconds += watch.seconds() - (report_.wait_seconds - waited);
}

NodeReport Node::report() const {
  NodeReport report = report_;
  report.peak = peak_resident_memory();
  report.profile = backend_->profile();
  return report;
}

void Node::post(AxisId axis, std::byte* data, size_t block_bytes) {
  const auto part_of = [&](Rank rank) {
    const Range blocks = assignment_.cut.of(axis)[index_of(rank)];
    return std::span(data + blocks.begin * block_bytes, blocks.size() * block_bytes);
  };
  for (const Rank peer : assignment_.cut.working) {
    if (peer == assignment_.rank) continue;
    transport_.post_send(peer, part_of(assignment_.rank));
    transport_.post_receive(peer, part_of(peer));
    count_sent({part_of(assignment_.rank).size()});
  }
}

void Node::wait() {
  if (assignment_.cut.working.size() == 1) return;
  const Stopwatch watch;
  transport_.wait();
  report_.wait_seconds += watch.seconds();
}

}  // namespace caravan
