#include "node/worker.h"

#include "node/admission.h"
#include "node/orders.h"
#include "node/survey.h"
#include "node/weights.h"

namespace caravan {

void serve_coordinator(Transport& transport, const NodeOptions& options) {
  answer_survey(transport, options);
  Node node(receive_assignment(transport, options), options, transport);
  receive_weights(node, transport, options);
  follow_orders(node, transport);
}

void serve_job(Membership& membership, const NodeOptions& options) {
  while (Transport* transport = membership.next()) {
    try {
      serve_coordinator(*transport, options);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::node_lost) throw;
    }
  }
}

}  // namespace caravan
