#include "model/families/families.h"

namespace caravan {

Program describe_gpt_oss(Description& model) {
  const Value x = model.embed();
  while (model.next_layer()) {
    model.add(x, model.self_attention(model.rms_norm(x, "attn_norm"), {.sinks = true}));
    model.add(x, model.experts(model.rms_norm(x, "ffn_norm"), Activation::clamped_swiglu));
  }
  return model.logits(model.rms_norm(x, "output_norm"));
}

}  // namespace caravan
