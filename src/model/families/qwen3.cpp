#include "model/families/families.h"

namespace caravan {

Program describe_qwen3(Description& model) {
  const Value x = model.embed();
  while (model.next_layer()) {
    model.add(x, model.self_attention(model.rms_norm(x, "attn_norm"), {.head_norms = true}));
    const Value n = model.rms_norm(x, "ffn_norm");
    model.add(x, model.spec().expert_count == 0 ? model.gated_ffn(n) : model.experts(n));
  }
  return model.logits(model.rms_norm(x, "output_norm"));
}

}  // namespace caravan
