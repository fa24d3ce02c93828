#include "model/families/families.h"

namespace caravan {

Program describe_gpt_neox(Description& model) {
  const Value x = model.embed();
  while (model.next_layer()) {
    std::optional<Value> early;
    if (model.spec().parallel_residual) early = model.layer_norm(x, "ffn_norm");
    model.add(x, model.self_attention(model.layer_norm(x, "attn_norm")));
    model.add(x, model.plain_ffn(early ? *early : model.layer_norm(x, "ffn_norm")));
  }
  return model.logits(model.layer_norm(x, "output_norm"));
}

}  // namespace caravan
