#include <cmath>

#include "model/families/families.h"

namespace caravan {

namespace {

Program describe_gemma(Description& model, Description::AttentionTraits attention) {
  const Value x = model.embed(std::sqrt(static_cast<float>(model.spec().width)));
  while (model.next_layer()) {
    const Value a = model.self_attention(model.rms_norm(x, "attn_norm"), attention);
    model.add_normalized(x, a, "post_attention_norm");
    model.add_normalized(x, model.gated_ffn(model.rms_norm(x, "ffn_norm")), "post_ffw_norm");
  }
  return model.logits(model.rms_norm(x, "output_norm"));
}

}  // namespace

Program describe_gemma2(Description& model) { return describe_gemma(model, {}); }

Program describe_gemma3(Description& model) { return describe_gemma(model, {.head_norms = true}); }

}  // namespace caravan
