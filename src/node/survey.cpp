#include "node/survey.h"

#include "node/messages.h"
#include "os/resources.h"

namespace caravan {

NodeResources node_resources(const NodeOptions& options, const Transport& transport) {
  if (options.given_resources) return *options.given_resources;
  // Code that has yet to be paged in, the Program, a piece being loaded, and each thread's stack.
  const Bytes margin = mebibytes(8) + kibibytes(uint64_t{256} * options.threads);
  return {std::string(choose_instruction_set(options.isa).name), options.threads,
          resident_memory() + transport.memory() + margin};
}

std::vector<NodeResources> survey_nodes(Transport& transport, const NodeOptions& own) {
  Messenger messenger(transport);
  std::vector<NodeResources> nodes{node_resources(own, transport)};
  while (nodes.size() < transport.node_count()) {
    nodes.push_back(messenger.receive_as<NodeResources>(rank_at(nodes.size())));
  }
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i].name = transport.name(rank_at(i));
  return nodes;
}

void answer_survey(Transport& transport, const NodeOptions& options) {
  Messenger(transport).send(Rank::coordinator, node_resources(options, transport));
}

}  // namespace caravan
