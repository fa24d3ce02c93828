#include "node/worker.h"

#include "node/admission.h"
#include "node/gpu.h"
#include "node/orders.h"
#include "node/survey.h"
#include "node/weights.h"

namespace caravan {
namespace {

// A GPU may refuse memory that it reported as free. The coordinator then plans again with less.
Node& start_node(std::optional<Node>& node, const Assignment& assignment,
                 const NodeOptions& options, Transport& transport) {
  if (!works_on_gpu(assignment, options)) return node.emplace(assignment, options, transport);
  std::string refusal;
  try {
    node.emplace(assignment, options, transport);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::does_not_fit) throw;
    refusal = error.what();
  }
  Messenger messenger(transport);
  messenger.send(Rank::coordinator, refusal);
  if (node) return *node;
  // The end of the plan ends this wait.
  messenger.receive(Rank::coordinator);
  fail("the coordinator went on without this node's GPU. Run one version on all nodes.");
}

[[noreturn]] void serve_plan(Transport& transport, const NodeOptions& options,
                             WeightReceiver& weights) {
  answer_survey(transport, options, weights.set_aside());
  const Assignment assignment = receive_assignment(transport, options);
  std::optional<Node> node;
  weights.receive(assignment, transport,
                  [&]() -> Node& { return start_node(node, assignment, options, transport); });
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
    } catch (const DeviceLost&) {
      throw;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::node_lost) throw;
    }
  }
  weights.finish_caching([&membership] { return membership.has_spare_time(); });
}

}  // namespace caravan
