#pragma once

#include "base/function_ref.h"
#include "node/node.h"

namespace caravan {

/// A worker's side of the `WeightLoader`, for all the plans of one job. It takes each block from
/// the nearest place: its memory, its cache or the model's file, and only then the coordinator.
class WeightReceiver {
 public:
  explicit WeightReceiver(NodeOptions options);
  /// May take two seconds more to write the cache.
  ~WeightReceiver();

  /// Before each survey, when the last plan's Node is gone. Returns the memory that it goes on
  /// holding, which a plan may count as free.
  Bytes set_aside();

  /// Has `make_node` make the Node of the Assignment at the right moment, and loads it.
  void receive(const Assignment& assignment, Transport& transport, FunctionRef<Node&()> make_node);

  /// After the job: lets a slow disk finish the cache, for some minutes at most.
  void finish_caching(FunctionRef<bool()> has_time);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace caravan
