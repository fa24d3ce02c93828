#include "model/families/families.h"

namespace caravan {

Program describe_gpt2(Description& model) {
  const Value x = model.embed_with_positions();
  while (model.next_layer()) {
    model.add(x, model.self_attention(model.layer_norm(x, "attn_norm")));
    model.add(x, model.plain_ffn(model.layer_norm(x, "ffn_norm")));
  }
  return model.logits(model.layer_norm(x, "output_norm"));
}

}  // namespace caravan
