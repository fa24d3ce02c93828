#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/backend.h"
#include "comm/transport.h"
#include "node/answer.h"
#include "node/mail.h"
#include "node/messages.h"
#include "node/options.h"
#include "node/page_mover.h"
#include "node/recent.h"

namespace caravan {

/// One device at work on its Assignment. The coordinator has one like every other node. Transfers
/// may still be posted when it is destroyed, so its Transport must not be used after that.
class Node final : private Exchange {
 public:
  /// Takes all the memory that the Assignment needs.
  Node(Assignment assignment, const NodeOptions& options, Transport& transport);
  /// What it takes beside its Layout.
  static Bytes memory(const Assignment& assignment);

  const Assignment& assignment() const { return assignment_; }
  Backend& backend() { return *backend_; }
  /// It may outlive the Node, and holds the device's memory until then.
  std::shared_ptr<WeightStore> weights() { return backend_->weights(); }

  /// For a worker: waits for the next order, and fills `step` if it is one.
  Order receive_order(Step& step) { return inbox_.value().receive(step); }
  /// Hands an order that is no Step to the next stage.
  void pass_on(Order order) { outbox_.send(order); }

  /// Runs a Step together with the other nodes of its stage, and starts to send it to the next. The
  /// input comes from the stage before; in the first stage the coordinator's must be in place.
  void run(const Step& step);
  /// In the last stage, after `run`: the bytes of its `Summary`, and its part of a row or a hidden
  /// state, which is empty for other wishes. A worker has sent them to the coordinator by then.
  std::span<const std::byte> summary() const { return summary_bytes_; }
  std::span<const float> whole_answer(uint32_t output, const OutputWish& wish);

  /// For the bytes that its owner moves, and the time that it waits, on its behalf.
  void count_loaded(Bytes size) { report_.loaded += size; }
  void count_sent(Bytes size) { report_.sent += size; }
  void post_receive(Rank from, std::span<std::byte> data);
  void wait_for(Transport::Mark mark);
  /// The bytes of Steps, but for those that come with a worker's orders.
  Bytes received() const { return received_; }
  NodeReport report() const;
  std::vector<StepCost> recent_costs() const { return costs_.list(); }

 private:
  void take_input(const Step& step);
  void send_answer(const Step& step);
  void count_waiting(double seconds) { report_.wait_seconds += seconds; }

  Ticket post(AxisId axis, Stripe stripe, std::byte* data, size_t block_bytes) override;
  bool done(Ticket ticket) override;
  void wait(Ticket ticket, FunctionRef<void()> meanwhile) override;
  void advance() override;
  Transport::Mark mark_of(Ticket ticket) const;

  Assignment assignment_;
  Transport& transport_;
  std::unique_ptr<Backend> backend_;
  PageMover mover_;
  std::vector<Handover> sources_;
  std::optional<Inbox> inbox_;
  Outbox outbox_;
  std::optional<Summary> summary_;
  std::span<const std::byte> summary_bytes_;
  std::vector<float> hidden_;
  Transport::Mark before_step_;
  NodeReport report_;
  Recent<StepCost> costs_;
  Bytes sent_in_costs_;
  Bytes received_;
};

}  // namespace caravan
