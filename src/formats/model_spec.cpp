#include "formats/model_spec.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "kernels/cache_page.h"
#include "program/operations.h"
#include "program/validate.h"

namespace caravan {
namespace {

class SpecChecker {
 public:
  explicit SpecChecker(const std::string& source) : source_(source) {}

  void count(const char* what, uint64_t value, uint64_t least, uint64_t most) const {
    if (value < least || value > most) {
      fail("{}: {} is {}, but must be from {} to {}. Download the model again.", source_, what,
           value, least, most);
    }
  }

  void number(const char* what, double value, bool zero_allowed) const {
    if (!std::isfinite(value) || value < 0 || (value == 0 && !zero_allowed)) {
      fail("{}: {} is {}, but must be a positive number. Download the model again.", source_, what,
           value);
    }
  }

  void multiple(const char* what, uint32_t value, uint32_t divisor) const {
    if (value % divisor != 0) {
      fail("{}: {} is {}, but must be a multiple of {}. Download the model again.", source_, what,
           value, divisor);
    }
  }

  void rope(const RopeSpec& rope, uint32_t head_size) const {
    using Scaling = RopeSpec::Scaling;
    count("the number of rotated values", rope.values, 0, head_size);
    multiple("the number of rotated values", rope.values, 2);
    if (rope.values == 0) return;
    number("the rope base", rope.theta, false);
    number("the rope scaling factor", rope.factor, false);
    number("the rope attention factor", rope.attention_factor, true);
    number("the rope's beta_fast", rope.beta_fast, false);
    number("the rope's beta_slow", rope.beta_slow, false);
    number("the rope's low frequency factor", rope.low_frequency_factor, false);
    number("the rope's high frequency factor", rope.high_frequency_factor, false);
    const bool long_rope = rope.scaling == Scaling::long_rope;
    if (long_rope || rope.scaling == Scaling::llama3 || rope.scaling == Scaling::yarn) {
      count("the rope's original context", rope.original_context, 2, UINT32_MAX);
    }
    if (long_rope || rope.scaling == Scaling::divisors) divisors(rope.short_divisors, rope.values);
    if (long_rope) divisors(rope.long_divisors, rope.values);
  }

 private:
  void divisors(const std::vector<float>& list, uint32_t values) const {
    count("the number of rope factors", list.size(), values / 2, values / 2);
    for (const float divisor : list) number("a rope factor", divisor, false);
  }

  const std::string& source_;
};

}  // namespace

void check_spec(const ModelSpec& spec, const std::string& source) {
  const SpecChecker check(source);
  check.count("the number of layers", spec.layer_count, 1, 1024);
  check.count("the width", spec.width, 1, 1 << 16);
  check.count("the feed-forward width", spec.ffn_width, 1, 1 << 18);
  check.count("the number of heads", spec.head_count, 1, ProgramLimits::heads);
  check.count("the number of KV heads", spec.kv_head_count, 1, spec.head_count);
  check.multiple("the number of heads", spec.head_count, spec.kv_head_count);
  check.count("the head size", spec.head_size, 1, max_head_size);
  check.count("the vocabulary size", spec.vocabulary_size, 1, 1 << 21);
  check.count("the context length", spec.trained_context, 1, UINT32_MAX);
  check.count("the number of experts", spec.expert_count, 0, max_experts);
  check.count("the number of active experts", spec.active_expert_count,
              std::min(spec.expert_count, 1U),
              std::min(spec.expert_count, ProgramLimits::active_experts));
  if (!spec.windows.empty()) {
    check.count("the number of layer types", spec.windows.size(), spec.layer_count,
                spec.layer_count);
  }
  check.number("the norm's epsilon", spec.norm_epsilon, true);
  check.number("the attention scale", spec.attention_scale, true);
  check.number("the attention soft cap", spec.attention_soft_cap, true);
  check.number("the logit soft cap", spec.logit_soft_cap, true);
  check.number("the SwiGLU limit", spec.swiglu_limit, false);
  check.rope(spec.rope, spec.head_size);
  check.rope(spec.window_rope, spec.head_size);
}

}  // namespace caravan
