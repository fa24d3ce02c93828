#pragma once

#include <vector>

#include "backend/backend.h"
#include "base/function_ref.h"
#include "base/wire.h"
#include "comm/transport.h"

// The conversation between the coordinator and each other node:
//
//   node: NodeResources      coordinator: orders to measure (node/survey.h), then an Assignment
//                            node that works on a GPU: why it got no memory, or ""
//   both: the loading of weights (node/load_messages.h)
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

/// Has `read` take all of a message's values. Fails, naming the sender, if it cannot.
void read_message(const Transport& transport, Rank from, std::span<const std::byte> message,
                  FunctionRef<void(WireReader&)> read);

/// Sends and receives values of any length over a Transport. Both block.
class Messenger {
 public:
  static constexpr Bytes usual_limit = mebibytes(16);

  explicit Messenger(Transport& transport) : transport_(transport) {}

  template <class... Parts>
  Bytes send(Rank to, const Parts&... parts) {
    buffer_.clear();
    WireWriter writer(buffer_);
    (writer.put(parts), ...);
    return send_buffer(to);
  }

  /// Valid until the next call.
  std::span<const std::byte> receive(Rank from, Bytes limit = usual_limit);

  template <class Message>
  Message receive_as(Rank from, Bytes limit = usual_limit) {
    Message message{};
    read_message(transport_, from, receive(from, limit),
                 [&message](WireReader& reader) { reader.get(message); });
    return message;
  }

 private:
  Bytes send_buffer(Rank to);

  Transport& transport_;
  std::vector<std::byte> buffer_;
};

}  // namespace caravan
