#include "model/families/families.h"

namespace caravan {

// A Llama whose every fourth layer sees no positions.
Program describe_smollm3(Description& model) {
  const Value x = model.embed();
  for (uint32_t number = 1; model.next_layer(); ++number) {
    model.add(x, model.self_attention(model.rms_norm(x, "attn_norm"), {.rope = number % 4 != 0}));
    model.add(x, model.gated_ffn(model.rms_norm(x, "ffn_norm")));
  }
  return model.logits(model.rms_norm(x, "output_norm"));
}

}  // namespace caravan
