#include "node/worker.h"

#include "node/admission.h"
#include "node/orders.h"
#include "node/survey.h"
#include "node/weights.h"

namespace caravan {
namespace {

[[noreturn]] void serve_plan(Transport& transport, const NodeOptions& options,
                             WeightReceiver& weights) {
  answer_survey(transport, options, weights.set_aside());
  const Assignment assignment = receive_assignment(transport, options);
  std::optional<Node> node;
  weights.receive(assignment, transport,
                  [&]() -> Node& { return node.emplace(assignment, options, transport); });
  follow_orders(*node, transport);
}

}  // namespace

void serve_coordinator(Transport& transport, const NodeOptions& options) {
  WeightReceiver weights(options);
  serve_plan(transport, options, weights);
}

void serve_job(Membership& membership, const NodeOptions& options) {
  WeightReceiver weights(options);
  while (Transport* transport = membership.next()) {
    try {
      serve_plan(*transport, options, weights);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::node_lost) throw;
    }
  }
}

}  // namespace caravan
