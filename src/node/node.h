#pragma once

#include <memory>
#include <string>

#include "backend/backend.h"
#include "comm/transport.h"
#include "node/messages.h"
#include "node/options.h"

namespace caravan {

/// One device at work on its Assignment. The coordinator has one like every other node.
class Node final : private Exchange {
 public:
  /// Takes all the memory that the Assignment needs.
  Node(Assignment assignment, const NodeOptions& options, Transport& transport);

  const Assignment& assignment() const { return assignment_; }
  Backend& backend() { return *backend_; }

  /// Runs a Step, whose input is in place, together with the other working nodes.
  void run(const Step& step);

  /// For the bytes that its owner moves on its behalf.
  void count_loaded(Bytes size) { report_.loaded += size; }
  void count_sent(Bytes size) { report_.sent += size; }
  NodeReport report() const;

 private:
  void post(AxisId axis, std::byte* data, size_t block_bytes) override;
  void wait() override;

  Assignment assignment_;
  Transport& transport_;
  std::unique_ptr<Backend> backend_;
  NodeReport report_;
};

}  // namespace caravan
