#pragma once

#include <functional>

#include "base/function_ref.h"
#include "formats/checkpoint.h"
#include "node/node.h"
#include "plan/plan.h"

namespace caravan {

/// Of all nodes' weights together, wherever they come from.
using LoadProgress = std::function<void(Bytes done, Bytes total)>;

uint32_t loading_threads();

/// Gets every node its weights, for all the plans of one job. Nodes first take what they can find
/// by themselves; the rest is streamed out of the checkpoint, which must outlive this.
class WeightLoader {
 public:
  /// It remembers the pieces' hashes in `cache_folder`, unless that is empty.
  WeightLoader(const Checkpoint& checkpoint, std::string cache_folder,
               uint32_t threads = loading_threads());
  ~WeightLoader();

  /// Before each survey, when the last plan's Node is gone. Returns the memory that it goes on
  /// holding, which a plan may count as free.
  Bytes set_aside();

  /// Once the workers have their Assignments. It has `make_node` make the coordinator's Node at the
  /// right moment, and returns when all nodes are loaded. If it throws, the next plan still has
  /// what was loaded.
  void load(const Plan& plan, Transport& transport, FunctionRef<Node&()> make_node,
            const LoadProgress& progress);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace caravan
