#pragma once

#include "backend/cpu/machine.h"

namespace caravan::cpu {

/// Another device, which computes in the processor's place. The Runner still decides on halves and
/// stripes and makes the exchanges, so that any devices can share a stage. The machine's memory
/// then holds only what crosses to and from that device.
class Offload {
 public:
  virtual ~Offload() = default;

  /// A batch starts, with its residual in the machine's memory.
  virtual void enter(const Machine& machine) = 0;
  /// The machine's operation, which is no `Gather`. The work may be put off.
  virtual void compute(Machine& machine) = 0;
  /// Brings the node's blocks of a `Gather`'s buffers into the machine's memory.
  virtual void fetch_share(const Machine& machine) = 0;
  /// Takes those buffers back, now that they are whole.
  virtual void take_gathered(const Machine& machine) = 0;
  /// Brings the batch's results.
  virtual void leave(const Machine& machine) = 0;
};

}  // namespace caravan::cpu
