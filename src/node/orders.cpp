#include "node/orders.h"

#include "program/validate.h"

namespace caravan {

void follow_orders(Node& node, Transport& transport) {
  Messenger messenger(transport);
  Step step;
  step.reserve(node.assignment().capacity, node.assignment().program->windows.size());
  while (true) {
    const Order order = node.receive_order(step);
    if (order == Order::step) {
      validate_step(step, node.assignment());
      node.run(step);
      continue;
    }
    node.pass_on(order);
    if (order == Order::report) {
      messenger.send(Rank::coordinator, node.report());
    } else {
      messenger.send(Rank::coordinator, node.recent_costs());
    }
  }
}

}  // namespace caravan
