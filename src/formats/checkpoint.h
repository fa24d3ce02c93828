#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/units.h"
#include "formats/model_spec.h"
#include "formats/tensor.h"
#include "text/tokenizer.h"

namespace caravan {

struct Origin;

/// A model in any file format, with that format's quirks undone. Opening one reads no weights, but
/// checks that every tensor lies inside its file.
///
/// Tensors have GGUF's names, each ending in `.weight` or `.bias`:
///
///     token_embd  position_embd  output_norm  output
///     blk.N. +    attn_norm  attn_q  attn_k  attn_v  attn_q_norm  attn_k_norm  attn_sinks
///                 attn_output  post_attention_norm (Gemma's, on the block's output)
///                 ffn_norm (whatever precedes the feed-forward)  ffn_gate  ffn_up  ffn_down
///                 post_ffw_norm  ffn_gate_inp  ffn_gate_exps  ffn_up_exps  ffn_down_exps
///
/// Nothing is fused or transposed, Q and K are in Hugging Face's row order, and a norm's weight is
/// the whole factor (Gemma's 1 is added). An expert's bias is one row of each matrix. A matrix
/// whose columns are stored in another order (GPTQ) has an f32 vector `.order` beside it: stored
/// column i multiplies input `order[i]`.
struct Checkpoint {
  std::string source;  ///< The path, for messages.
  std::string format;  ///< For people: "GGUF v3", "safetensors (GPTQ)".
  ModelSpec spec;      ///< `family` is empty for a vocabulary alone.
  std::map<std::string, Tensor, std::less<>> tensors;  ///< Empty for a bare config.json.
  /// Ids that end an answer, beside those that the tokenizer knows.
  std::vector<TokenId> end_tokens;
  /// Reads the tokenizer, which is slow enough to put off. Null if the model came without one.
  std::function<Tokenizer()> read_tokenizer;
  /// Null unless it came from a disk. Whoever changes a tensor must reset it.
  std::shared_ptr<const Origin> origin;
};

}  // namespace caravan
