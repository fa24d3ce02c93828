#pragma once

#include <span>

#include "comm/transport.h"
#include "node/messages.h"
#include "node/options.h"
#include "plan/plan.h"

namespace caravan {

// `kept` is resident memory that will be given back before the next plan's is taken.

/// The coordinator's side, while each of the others runs `answer_survey`.
class Survey {
 public:
  /// Hears what each node has. That is quick.
  Survey(Transport& transport, const NodeOptions& own, Bytes kept = {});

  std::span<const NodeResources> nodes() const { return nodes_; }

  /// Times each node and its link, unless any node's resources were given.
  void measure();
  /// Takes the speeds and links of the nodes with the same names; false if one is not there.
  bool recall(std::span<const NodeResources> earlier);

  /// Lets the others go on.
  std::vector<NodeResources> finish();

 private:
  std::vector<NodeSpeed> time_together(std::span<const Rank> ranks);
  void measure_speeds();
  void measure_links();

  Transport& transport_;
  const NodeOptions& own_;
  Messenger messenger_;
  std::vector<NodeResources> nodes_;
  bool given_ = false;
};

/// A whole Survey, with measuring.
std::vector<NodeResources> survey_nodes(Transport& transport, const NodeOptions& own,
                                        Bytes kept = {});
void answer_survey(Transport& transport, const NodeOptions& options, Bytes kept = {});

}  // namespace caravan
