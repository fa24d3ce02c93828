#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "plan/resources.h"
#include "plan/split.h"
#include "program/layout.h"

namespace caravan {

/// The same model in another form, which a refusal may suggest.
struct Alternative {
  std::string advice;
  std::function<std::shared_ptr<const Program>()> program;
};

struct PlanWishes {
  Capacity capacity;
  bool context_is_fixed = false;  ///< Otherwise it is shortened until the model fits.
  /// One for each node: of rows, or for a pipeline of layers. Empty for shares by speed and memory.
  std::vector<double> shares;
  Bytes budget = unlimited_memory;  ///< For all the nodes together, beside their own budgets.

  Split split = Split::tensor;
  /// With `Split::automatic`: this split on every node is taken if it fits and costs a token no
  /// more than `tolerance_s` over the best.
  Split preferred = Split::automatic;
  double tolerance_s = 0;
  Goal goal = Goal::decoding;
  bool step_tokens_are_fixed = true;  ///< Otherwise they are lessened before the context is.
  /// If the cache is shared: it grows up to so many contexts where that costs little speed.
  uint32_t most_shared_contexts = 0;

  /// What a node needs beside its overhead and its Layout. May be empty.
  std::function<Bytes(const Assignment&)> buffers;
  std::vector<Alternative> alternatives;  ///< The best first.
  bool wants_suggestions = true;
  bool may_stream = false;  ///< Whether weights that do not fit may be read from disks.

  /// Where there are GPUs: the coordinator's CPU keeps all but so many layers.
  std::optional<uint32_t> gpu_layers;
  /// Whether that CPU may take layers for which the GPUs have no room.
  bool may_overflow = true;
};

struct NodePlan {
  Bytes budget;
  Bytes planned;
  Bytes weights;  ///< In memory.
  Bytes cache;
  Bytes scratch;
  Bytes streamed;                      ///< Weights that it reads from its disk as they are needed.
  std::string left_out;                ///< Why it does not work; empty if it does.
  std::optional<Bytes> weight_memory;  ///< For its Assignment, if any node streams.
  std::string obstacle;                ///< Which limit of its GPU it passes; empty if none.
};

/// What takes most of a token's time.
enum class Limit : uint8_t { computing, link_latency, link_rate, disk };

struct Prediction {
  bool measured = false;        ///< Otherwise the speeds were assumed, and the rates mean little.
  double tokens_per_s = 0;      ///< Decoding one sequence.
  double all_tokens_per_s = 0;  ///< Decoding all of the Capacity's at once.
  double prompt_tokens_per_s = 0;
  double waiting = 0;  ///< The part of a token's time that goes to links.
  Limit limit = Limit::computing;
  Rank slowest = Rank::coordinator;
};

/// Which node holds which layers, rows and heads.
struct Plan {
  std::shared_ptr<const Program> program;
  Cut cut;
  Capacity capacity;
  std::vector<NodePlan> nodes;
  std::vector<NodeResources> resources;  ///< What it was made for.
  Prediction prediction;
  std::string note;  ///< Why some layers are not on the GPUs; mostly empty.

  Assignment assignment(Rank rank) const {
    const bool sized = index_of(rank) < nodes.size();
    return {program, cut, rank, capacity,
            sized ? nodes[index_of(rank)].weight_memory : std::nullopt};
  }
  Bytes planned() const;
  /// Never `automatic`. One node alone counts as `tensor`.
  Split split() const;
  /// A spare coordinator without layers is left out of what users are shown.
  bool shows(size_t node) const { return !resources[node].spare || cut.works(rank_at(node)); }
};

/// An `ErrorKind::does_not_fit` whose message has all of this in words.
class Refusal : public Error {
 public:
  struct Details {
    Plan attempt;                          ///< Its nodes show what they would need.
    std::vector<std::string> suggestions;  ///< Each fits by itself.
  };

  Refusal(const std::string& message, Details details)
      : Error(ErrorKind::does_not_fit, message),
        details_(std::make_shared<const Details>(std::move(details))) {}

  const Details& details() const { return *details_; }

 private:
  std::shared_ptr<const Details> details_;
};

/// The fastest plan that fits, as a pure function. Throws a `Refusal` if there is none.
Plan make_plan(std::shared_ptr<const Program> program, std::span<const NodeResources> nodes,
               const PlanWishes& wishes);

}  // namespace caravan
