// The part of the Engine that decides what a lost node leads to.

#include "engine/engine.h"
#include "engine/planning.h"
#include "node/page_mover.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

constexpr std::chrono::milliseconds look_for_return_every{50};

bool is_refusal(const Error& error) {
  return error.kind() == ErrorKind::does_not_fit && error.node().empty();
}

// Its memory or its disk has let it down, and it has left the job.
bool is_nodes_own_failure(const Error& error) {
  return !error.node().empty() &&
         (error.kind() == ErrorKind::does_not_fit || error.kind() == ErrorKind::bad_input);
}

}  // namespace

Plan Engine::first_plan() {
  transport_ = &cluster_.connect();
  try {
    return plan_job(checkpoint_, *transport_, options_);
  } catch (const Error& error) {
    note_loss(error);
  }
  // They were given for all the nodes.
  options_.shares.clear();
  Plan plan;
  retry(
      [&] {
        transport_ = &cluster_.connect();
        plan = plan_job(checkpoint_, *transport_, options_);
      },
      options_.return_timeout);
  return plan;
}

void Engine::survive(const Error& loss) {
  note_loss(loss);
  retry([this] { replan_and_load(); }, options_.return_timeout);
}

void Engine::recover() {
  losses_without_progress_ = 0;
  retry([this] { replan_and_load(); }, {});
}

void Engine::tend() {
  despite_losses([&] { transport_->check(); });
  losses_without_progress_ = 0;
  if (cluster_.node_returned()) retry([this] { replan_and_load(); }, options_.return_timeout);
}

// This and `wait_for_return` run in a handler, and may throw its error again with its whole type.
void Engine::note_loss(const Error& loss) {
  // At the start, such a failure is most likely a setting, which the user would rather put right.
  const bool under_way =
      has_loaded_ || last_loss_ || dynamic_cast<const MemoryRefused*>(&loss) != nullptr;
  const bool swap_failed = has_loaded_ && plan_.capacity.swap_pages > 0 && is_swap_failure(loss);
  const bool lost = swap_failed || loss.kind() == ErrorKind::node_lost ||
                    (under_way && is_nodes_own_failure(loss));
  if (!lost || !cluster_.outlives_nodes()) throw;
  // A signal to the whole process group ends the other nodes too, which is no loss.
  throw_if_interrupted();
  last_loss_ = loss;
  if (swap_failed) {
    plan_.capacity.swap_pages = 0;
    scheduler_.restart_without_swapping();
  }
  // A node that dies of the work itself, and is restarted each time, must not hold the job for
  // ever.
  if (++losses_without_progress_ > max_losses_without_progress) {
    throw Error(ErrorKind::node_lost,
                fmt::format("{} That makes {} losses with no new token between them. Check the "
                            "node's memory, power and log, or leave it out.",
                            loss.what(), losses_without_progress_),
                loss.node());
  }
  ++recoveries_;
  if (listener_.on_loss) listener_.on_loss(loss);
}

void Engine::retry(FunctionRef<void()> attempt, std::chrono::milliseconds patience) {
  while (true) {
    try {
      return attempt();
    } catch (const Error& error) {
      if (is_refusal(error)) {
        wait_for_return(error, patience);
      } else {
        note_loss(error);
      }
    }
  }
}

void Engine::wait_for_return(const Error& refusal, std::chrono::milliseconds& patience) {
  const bool waits = cluster_.nodes_may_return() && patience.count() > 0;
  if (waits && listener_.on_waiting) listener_.on_waiting(refusal, patience);
  for (; waits && patience.count() > 0; patience -= look_for_return_every) {
    cluster_.pause(look_for_return_every);
    if (cluster_.node_returned()) return;
  }
  const std::string waited =
      waits ? fmt::format(" It was not back within {} s.",
                          std::chrono::duration<double>(options_.return_timeout).count())
            : "";
  if (!last_loss_) throw;
  throw Error(ErrorKind::node_lost,
              fmt::format("{}{} The other nodes cannot go on alone: {}", last_loss_->what(), waited,
                          refusal.what()),
              last_loss_->node());
}

}  // namespace caravan
