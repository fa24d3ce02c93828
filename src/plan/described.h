#pragma once

#include <string_view>
#include <vector>

#include "plan/resources.h"

// Machines and links that one does not have yet. Mistakes in the text are usage errors.

namespace caravan {

inline constexpr uint32_t max_described_nodes = 256;

/// Reads a list such as "1G,2x900M,pi4:4G,gpu:24G". A bare size is a budget, at a Raspberry Pi 5's
/// speed. A board's size is its RAM, of which the system keeps some. Their links are `link`.
std::vector<NodeResources> describe_nodes(std::string_view list, const Link& link);

/// Puts a spare coordinator with so much memory before the cards, as a real machine has.
void put_cards_in_one_machine(std::vector<NodeResources>& cards, Bytes memory);

/// Reads "1gbit,100us", either part alone, or "wifi". What is not given is as on gigabit Ethernet.
Link describe_link(std::string_view text);

}  // namespace caravan
