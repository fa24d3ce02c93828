#pragma once

#include <string>

#include "formats/gguf/architecture.h"
#include "formats/gguf/header.h"

// Between the tensors of a GGUF file and those of a Checkpoint. Both ways give views.

namespace caravan::gguf {

/// Splits, stacks, reorders and renames. Fails on a tensor that a Checkpoint has no name for.
Tensors canonical_tensors(const Architecture& architecture, const ModelSpec& spec, Tensors stored,
                          const std::string& source);

/// The reverse, in the types that llama.cpp needs. Fails on what GGUF cannot hold.
Tensors stored_tensors(const Architecture& architecture, const ModelSpec& spec, Tensors canonical,
                       const std::string& source);

/// "blk.3.attn_q.weight"
inline std::string layer_tensor_name(uint32_t layer, std::string_view role, std::string_view part) {
  return fmt::format("blk.{}.{}.{}", layer, role, part);
}

/// Removes a tensor and returns it, if there is one.
inline std::optional<Tensor> take_tensor(Tensors& tensors, const std::string& name) {
  auto node = tensors.extract(name);
  if (node.empty()) return std::nullopt;
  return std::move(node.mapped());
}

/// A matrix's chosen rows, or the same choice of its bias's values.
inline Tensor select_outputs(Tensor source, std::string_view part, uint32_t count, RowMap map) {
  return part == "bias" ? select_values(std::move(source), count, std::move(map))
                        : select_rows(std::move(source), count, std::move(map));
}

}  // namespace caravan::gguf
