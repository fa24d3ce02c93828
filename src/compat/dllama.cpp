// distributed-llama's `dllama` and `dllama-api`.

#include <climits>

#include "compat/devices.h"
#include "compat/dialect.h"
#include "compat/named_templates.h"
#include "compat/words.h"

namespace caravan::compat {
namespace {

void choose_weight_type(Line& line, const Given& given) {
  given.choice("f32,f16,q40,q80");
  line.note_no_effect(given, "the model's file tells its type");
}

// There, the type in which nodes exchange values is also the one that the weights multiply.
void choose_buffer_type(Line& line, const Given& given) {
  const std::string type = given.choice("f32,f16,q40,q80");
  if (type != "f32" && type != "q80") given.refuse("It would change the output. Give q80 or f32.");
  line.add(given, "--activations", type == "q80" ? "q8" : "f32");
}

void limit_steps(Line& line, const Given& given) {
  if (given.whole_number(0, INT_MAX) > 0) line.add(given, "--total-tokens", given.value);
}

// Its 0 turns the cut off.
void choose_top_p(Line& line, const Given& given) {
  const std::optional<double> share = number_in(given.value);
  if (!share) given.reject("a number from 0 to 1");
  line.add(given, "--top-p", *share <= 0 || *share >= 1 ? "1" : given.value);
}

// Its only samplers are the temperature and then top-p.
void settle_dllama(Line& line) {
  drop_unused_template(line);
  if (line.kinship == Kinship::flags) return;
  line.assume("--top-k", "0");
  line.assume("--min-p", "0");
  line.assume("--top-p", "0.9");
  line.assume("--temperature-last", "false");
}

constexpr Mode dllama_modes[] = {
    {"dllama", "inference", "run", "--ignore-eos --token-stats stderr", "--token-stats stdout"},
    {"dllama", "generate", "run", "--ignore-eos", "--echo"},
    {"dllama", "chat", "chat"},
    {"dllama", "worker", "worker"},
    {"dllama", "perplexity", "perplexity"},
    {"dllama-api", "", "serve", "--port 9990", "--host 0.0.0.0"},
};

constexpr Rule dllama_rules[] = {
    {"--workers", Takes::words, becomes("--workers"), Kinship::flags},
    {"--nthreads", Takes::value, becomes("--threads")},
    {"--steps", Takes::value, calls(limit_steps)},
    {"--max-seq-len", Takes::value, becomes("--ctx-size")},
    {"--topp", Takes::value, calls(choose_top_p)},
    {"--weights-float-type", Takes::value, calls(choose_weight_type)},
    {"--buffer-float-type", Takes::value, calls(choose_buffer_type)},
    {"--chat-template", Takes::value, calls(choose_template), Kinship::flags},
    {"--net-turbo", Takes::value, noted("Caravan's links never block")},
    {"--kv-cache-storage", Takes::value, noted("the cache stays in memory")},
    {"--gpu-index", Takes::value, calls(choose_vulkan_index)},
    {"--gpu-segments", Takes::value, calls(tune_gpus)},
    // Each of its modes takes these, whether or not it uses them.
    {"--model", Takes::value, becomes("--model")},
    {"--tokenizer", Takes::value, becomes("--tokenizer")},
    {"--prompt", Takes::value, becomes("--prompt")},
    {"--temperature", Takes::value, becomes("--temperature")},
    {"--seed", Takes::value, becomes("--seed")},
    {"--host", Takes::value, becomes("--host")},
    {"--port", Takes::value, becomes("--port")},
};

}  // namespace

const Dialect dllama_dialect{"distributed-llama", dllama_modes, dllama_rules, settle_dllama};

}  // namespace caravan::compat
