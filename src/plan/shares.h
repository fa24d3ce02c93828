#pragma once

#include "plan/problem.h"

// From who works with whom, to who holds what.

namespace caravan {

/// Nodes that share a stage, ascending.
using Group = std::vector<uint32_t>;

enum class LayerOrder : uint8_t {
  balanced,       ///< The stages take equally long, which suits prompts and many sequences.
  fastest_first,  ///< The fast stages are filled, which suits one sequence.
};

/// Gives each group layers and each of its nodes rows, by speed as far as the `rooms` of all nodes
/// allow. Nothing if they cannot hold the model in this order. A node may be left without work.
/// The groups hold `parts`, which reach an end of the model, and the coordinator any others.
std::optional<Cut> share_out(const Problem& problem, std::span<const Group> groups,
                             std::span<const double> rooms, LayerOrder order, Range parts);

/// A pipeline of single nodes with layers in these proportions, whatever their memory.
Cut cut_by_layers(const Program& program, std::span<const double> proportions);

}  // namespace caravan
