#pragma once

#include "model/description.h"

namespace caravan {

Program describe_gemma2(Description& model);
Program describe_gemma3(Description& model);
Program describe_gpt2(Description& model);
Program describe_gpt_neox(Description& model);
Program describe_gpt_oss(Description& model);
Program describe_llama(Description& model);
Program describe_qwen3(Description& model);
Program describe_smollm3(Description& model);

}  // namespace caravan
