#include "node/admission.h"

#include <algorithm>

#include "node/gpu.h"
#include "node/loading_memory.h"
#include "node/node.h"
#include "node/own_resources.h"
#include "program/layout.h"
#include "program/validate.h"

namespace caravan {
namespace {

// The largest models' are under a megabyte, and each byte may become several once it is read.
constexpr Bytes max_assignment = mebibytes(4);
// A node may be idle because its budget holds nothing at all, and must still take its orders.
constexpr Bytes idle_allowance = mebibytes(64);

}  // namespace

Assignment receive_assignment(Transport& transport, const NodeOptions& options) {
  auto assignment = Messenger(transport).receive_as<Assignment>(Rank::coordinator, max_assignment);
  validate_assignment(assignment, transport.rank(), transport.node_count());

  // A GPU's own memory is checked as it is taken, since a new plan can mend that.
  const Bytes laid_out = works_on_gpu(assignment, options)
                             ? lay_out_on_device(assignment, {}).host_bytes()
                             : lay_out(assignment, {options.threads}).total();
  const Bytes needed = laid_out + Node::memory(assignment) +
                       loading_memory(*assignment.program, assignment.rank, transport.node_count());
  const Bytes budget = host_budget(options, transport);
  if (needed > (assignment.stage() != nullptr ? budget : std::max(budget, idle_allowance))) {
    fail_as(ErrorKind::does_not_fit,
            "its share needs {}, but its budget is now {}. Free some memory there, and try again.",
            to_string(needed), to_string(budget));
  }
  return assignment;
}

}  // namespace caravan
