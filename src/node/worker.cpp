#include "node/worker.h"

namespace caravan {
namespace {

void receive_weights(Node& node, Transport& transport) {
  const Assignment& assignment = node.assignment();
  std::vector<std::byte> buffer;
  for (uint32_t id = 0; id < assignment.program->weights.size(); ++id) {
    for (const Piece& piece : pieces_of(assignment, WeightId{id})) {
      buffer.resize(piece.size.count);
      transport.post_receive(Rank::coordinator, buffer);
      transport.wait();
      node.backend().load(piece, buffer);
      node.count_loaded(piece.size);
    }
  }
}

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

void serve_coordinator(Transport& transport, const NodeOptions& options) {
  Messenger messenger(transport);
  messenger.send(Rank::coordinator, node_resources(options, transport));
  Node node(messenger.receive_as<Assignment>(Rank::coordinator), options, transport);
  receive_weights(node, transport);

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
