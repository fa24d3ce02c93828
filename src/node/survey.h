#pragma once

#include "comm/transport.h"
#include "node/options.h"
#include "plan/plan.h"

namespace caravan {

NodeResources node_resources(const NodeOptions& options, const Transport& transport);

/// The coordinator learns what all nodes have and measures them and their links, while each of the
/// others runs `answer_survey`.
std::vector<NodeResources> survey_nodes(Transport& transport, const NodeOptions& own);
void answer_survey(Transport& transport, const NodeOptions& options);

}  // namespace caravan
