#pragma once

#include <optional>
#include <vector>

#include "node/messages.h"
#include "program/pipeline.h"

// Orders on their way through a pipeline. A receive must know its length, so an order starts with a
// frame of a fixed size that both ends know. One token's Step fits in it, and takes one write; the
// rest of a longer order follows. Neither class allocates after construction.

namespace caravan {

/// The residual's blocks from `first_block` on: [block][token][32].
struct Residual {
  std::span<const float> values;
  uint32_t first_block = 0;
  uint32_t tokens = 0;

  std::span<const std::byte> bytes_of(Range blocks) const;
};

/// The most that an Inbox or an Outbox takes for one handover.
Bytes mail_memory(const Program& program, const Capacity& capacity, const Handover& handover);

/// Sends orders to some nodes, and leaves them travelling.
class Outbox {
 public:
  Outbox(Transport& transport, const Program& program, const Capacity& capacity,
         std::span<const Handover> targets);

  /// Waits until the last order has left, as both below do first.
  void drain();
  /// Each gets its blocks, and the Step if this node is its herald. Returns the bytes sent.
  Bytes send(const Step& step, const Residual& residual);
  /// To those whose herald this node is.
  void send(Order order);

 private:
  struct Letter {
    Handover target;
    size_t frame_bytes;  ///< 0 for blocks alone.
    std::vector<std::byte> bytes;
  };

  void post(Letter& letter);

  Transport& transport_;
  std::vector<Letter> letters_;
  Transport::Mark travelling_;
};

/// Takes a worker's orders from its herald.
class Inbox {
 public:
  Inbox(Transport& transport, const Program& program, const Capacity& capacity,
        const Handover& herald);

  /// Lets the next order arrive during other work, in place of the last. Only if nothing else comes
  /// from the herald.
  void listen();
  /// Does not block.
  void advance();
  /// Waits for the next order, and fills `step` if it is one.
  Order receive(Step& step);
  /// The blocks that came with that Step. Fails unless they are as large as `values`.
  void copy_residual(std::span<std::byte> values) const;

 private:
  enum class State : uint8_t { resting, frame, rest };

  void receive_rest();

  Transport& transport_;
  Rank herald_;
  size_t frame_bytes_;
  std::vector<std::byte> bytes_;
  State state_ = State::resting;
  Transport::Mark arriving_;
  std::span<const std::byte> residual_;
};

}  // namespace caravan
