#pragma once

#include <cstdint>

namespace caravan {

/// How a model is cut. As a wish, `tensor` and `pipeline` use every node.
enum class Split : uint8_t {
  automatic,
  tensor,    ///< Every layer by rows.
  pipeline,  ///< By layers.
  mixed,     ///< A pipeline of tensor groups.
};

/// What a plan should be fastest at.
enum class Goal : uint8_t { decoding, prompts };

constexpr const char* name_of(Split split) {
  constexpr const char* names[] = {"auto", "tensor", "pipeline", "mixed"};
  return names[static_cast<uint8_t>(split)];
}

}  // namespace caravan
