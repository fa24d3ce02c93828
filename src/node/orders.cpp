#include "node/orders.h"

namespace caravan {
namespace {

void take_step(Node& node, Transport& transport, const Step& step) {
  transport.post_receive(Rank::coordinator, std::as_writable_bytes(node.backend().input(step)));
  transport.wait();
  node.run(step);
  for (uint32_t output = 0; output < step.outputs.size(); ++output) {
    const auto logits = std::as_bytes(node.backend().logits(output));
    transport.post_send(Rank::coordinator, logits);
    transport.wait();
    node.count_sent({logits.size()});
  }
}

}  // namespace

void follow_orders(Node& node, Transport& transport) {
  Messenger messenger(transport);
  const size_t window_count = node.assignment().program->windows.size();
  Step step;
  step.reserve(node.assignment().capacity, window_count);
  messenger.reserve_for_steps(node.assignment().capacity, window_count);
  while (true) {
    WireReader message = messenger.receive(Rank::coordinator);
    if (message.take<Order>() == Order::report) {
      messenger.send(Rank::coordinator, node.report());
      continue;
    }
    message.get(step);
    message.finish();
    take_step(node, transport, step);
  }
}

}  // namespace caravan
