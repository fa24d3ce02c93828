#pragma once

#include <map>
#include <string>

#include "sample/grammar/network.h"

// The passes, in their order, that give a newly built Network its promised properties.

namespace caravan::grammar {

/// Sets `may_be_empty`, and turns the nodes that cannot reach the end into `never`.
void mark_ends(Network& network);
/// Fails on left recursion, naming a rule at fault.
void rank_rules(Network& network, const std::map<Place, std::string>& names);
void classify_bytes(Network& network);

}  // namespace caravan::grammar
