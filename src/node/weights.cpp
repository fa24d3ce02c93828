#include "node/weights.h"

namespace caravan {

void receive_weights(Node& node, Transport& transport, const NodeOptions& /*options*/) {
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

}  // namespace caravan
