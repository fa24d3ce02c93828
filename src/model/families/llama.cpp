#include "model/families/families.h"

namespace caravan {
namespace {

Program describe_like_llama(Description& model, Description::AttentionTraits traits) {
  const Value x = model.embed();
  while (model.next_layer()) {
    model.add(x, model.self_attention(model.rms_norm(x, "attn_norm"), traits));
    const Value n = model.rms_norm(x, "ffn_norm");
    model.add(x, model.spec().expert_count == 0 ? model.gated_ffn(n) : model.experts(n));
  }
  return model.logits(model.rms_norm(x, "output_norm"));
}

}  // namespace

// Also Mistral (a window), Mixtral (experts), Qwen2 (biases) and Phi-3 (LongRoPE): all that is
// data.
Program describe_llama(Description& model) { return describe_like_llama(model, {}); }

Program describe_qwen3(Description& model) {
  return describe_like_llama(model, {.head_norms = true});
}

}  // namespace caravan
