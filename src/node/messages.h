#pragma once

#include <vector>

#include "backend/backend.h"
#include "base/wire.h"
#include "comm/transport.h"

// The conversation between the coordinator and each other node:
//
//   node: NodeResources      coordinator: Assignment, then the bytes of each Piece in order
//                            node that works on a GPU: first why it got no memory, or ""
//   herald: Order::step, a Step, blocks of the residual (node/mail.h)
//                            node of the last stage: its answer (node/answer.h)
//   herald: Order::report    node: NodeReport
//   herald: Order::costs     node: a StepCost for each of its recent Steps
//
// A node's herald is the coordinator, or in a pipeline a node of the stage before its own.

namespace caravan {

enum class Order : uint8_t { step, report, costs };

/// What one Step cost one node.
struct StepCost {
  float compute_seconds = 0;
  uint64_t sent_bytes = 0;
  CARAVAN_FIELDS(compute_seconds, sent_bytes)
};

/// What a node has done so far.
struct NodeReport {
  Bytes peak;    ///< Resident memory.
  Bytes loaded;  ///< Weights received.
  Bytes sent;    ///< Loading aside.
  double compute_seconds = 0;
  double wait_seconds = 0;
  std::vector<ProfileEntry> profile;
  DeviceCounts gpu_decoding;
  CARAVAN_FIELDS(peak, loaded, sent, compute_seconds, wait_seconds, profile, gpu_decoding)
};

/// Sends and receives values of any length over a Transport. Both block.
class Messenger {
 public:
  explicit Messenger(Transport& transport) : transport_(transport) {}

  /// After this, no Step within the capacity makes it allocate.
  void reserve_for_steps(const Capacity& capacity, size_t window_count);

  template <class... Parts>
  Bytes send(Rank to, const Parts&... parts) {
    buffer_.clear();
    WireWriter writer(buffer_);
    (writer.put(parts), ...);
    return send_buffer(to);
  }

  /// Valid until the next call.
  WireReader receive(Rank from, Bytes limit = mebibytes(16));

  template <class Message>
  Message receive_as(Rank from) {
    WireReader reader = receive(from);
    auto message = reader.take<Message>();
    reader.finish();
    return message;
  }

 private:
  Bytes send_buffer(Rank to);

  Transport& transport_;
  std::vector<std::byte> buffer_;
};

}  // namespace caravan
