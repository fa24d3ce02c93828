#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/units.h"
#include "formats/model_spec.h"

namespace caravan {

/// The hyperparameters in a config.json, with transformers' defaults for what it leaves out. They
/// have passed `check_spec`. A setting whose mathematics Caravan lacks is refused by name.
ModelSpec read_hf_config(const Json& config, const std::string& source);

/// The tensors to which that model adds a bias, by their GGUF names within a layer: "attn_q".
std::vector<std::string> read_hf_biases(const Json& config, const std::string& source);

/// Adds the ids in the `eos_token_id` of a config.json or generation_config.json, if they are new
/// and below `vocabulary_size`.
void add_end_tokens(const Json& config, const std::string& source, uint32_t vocabulary_size,
                    std::vector<TokenId>& end_tokens);

}  // namespace caravan
