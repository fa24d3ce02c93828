#include <algorithm>
#include <numeric>

#include "backend/cpu/machine.h"
#include "kernels/rows.h"

namespace caravan::cpu {

void execute(const Route& operation, Machine& machine) {
  const BufferView scores = machine.view(operation.scores);
  const RoutingView routing(machine, operation.output);
  const uint32_t active = machine.program[operation.output].rows_per_token;
  const std::span choices(reinterpret_cast<ExpertChoice*>(routing.weights + routing.slots),
                          routing.slots);
  machine.for_each({0, scores.rows}, routing.experts / 4, [&](size_t token, uint32_t /*thread*/) {
    choose_experts({scores.at(0, token), routing.experts}, operation.normalize,
                   choices.subspan(token * active, active));
  });

  // A counting sort: each expert's mark moves back from its last slot to its first.
  uint32_t* const end = routing.starts + routing.experts + 1;
  std::fill(routing.starts, end, 0);
  for (const ExpertChoice& choice : choices) ++routing.starts[choice.expert];
  std::partial_sum(routing.starts, end, routing.starts);
  for (uint32_t i = routing.slots; i-- > 0;) {
    const uint32_t slot = --routing.starts[choices[i].expert];
    routing.tokens[slot] = i / active;
    routing.weights[slot] = choices[i].weight;
  }
}

}  // namespace caravan::cpu
