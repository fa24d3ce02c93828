// The servers of Aphrodite and of vLLM, which share their flags.

#include <fmt/core.h>

#include <climits>

#include "base/ascii.h"
#include "compat/devices.h"
#include "compat/dialect.h"
#include "compat/words.h"

namespace caravan::compat {
namespace {

constexpr int usual_step_tokens = 256;

void choose_dtype(Line& line, const Given& given) {
  given.choice("auto,half,float16,bfloat16,float,float32");
  line.note_no_effect(given, "weights stay as they are stored, and sums are in f32");
}

bool is_aphrodite_cache_type(const std::string& value, const Surroundings& /*surroundings*/) {
  return is_among(value, "auto,fp8_e4m3,fp8_e5m2");
}

void choose_cache_type(Line& line, const Given& given) {
  if (given.value == "auto") return line.remove("--kv-cache-dtype");
  if (given.value == "fp8_e5m2")
    given.refuse("It would change the output. Give fp8, which is E4M3.");
  line.add(given, "--kv-cache-dtype", "fp8");
}

bool is_aphrodite_device(const std::string& value, const Surroundings& /*surroundings*/) {
  return is_among(value, "neuron,openvino,tpu,xpu");
}

void choose_swap_gibibytes(Line& line, const Given& given) {
  const std::optional<double> size = number_in(given.value);
  if (size == 0.0) return line.remove("--swap-space");
  line.add(given, "--swap-space", size ? given.value + "G" : given.value);
}

void cache_prefixes(Line& line, const Given& given) {
  line.note(given.flag + " means prefix caching here, which is on already.");
}

// As in 4096, 4k for 4,000 and 4K for 4,096.
void choose_model_length(Line& line, const Given& given) {
  const std::string& text = given.value;
  if (is_among(text, "auto,-1")) return;
  const double unit = text.ends_with('k') ? 1000 : text.ends_with('K') ? 1024 : 1;
  const std::optional<double> count = number_in(text.substr(0, text.size() - (unit > 1 ? 1 : 0)));
  if (!count || *count * unit < 1) given.reject("a number of tokens, such as 4096 or 4K");
  line.add(given, "--ctx-size", fmt::format("{:.0f}", *count * unit));
}

// There it is a ceiling of thousands, which as -b would take memory for nothing.
void limit_batched_tokens(Line& line, const Given& given) {
  if (given.whole_number(1, INT_MAX) < usual_step_tokens) {
    return line.add(given, "--batch-size", given.value);
  }
  line.note_no_effect(given, "steps are smaller than that, unless -b makes them larger");
}

void check_quantization(Line& line, const Given& given) {
  if (!is_among(ascii_lower(given.value), "none,gguf,gptq,gptq_marlin,awq,awq_marlin")) {
    given.refuse("Caravan reads gguf, gptq and awq, and --quantize quantizes a float model.");
  }
  line.note_no_effect(given, "the model's files tell how it is quantized");
}

void pass_seed(Line& line, const Given& given) {
  line.add(given, "--seed", given.value);
  line.note("--seed seeds each request that has no seed, so equal requests get equal answers.");
}

void check_revision(Line& /*line*/, const Given& given) {
  if (given.value != "main") given.refuse("Give the address of that revision's page as the model.");
}

constexpr const char* join_by_workers =
    "Run `caravan worker` on the other machines, and name them here with --workers.";

void check_node_count(Line& /*line*/, const Given& given) {
  if (given.value != "1") given.refuse(join_by_workers);
}

void check_node_rank(Line& /*line*/, const Given& given) {
  if (given.value != "0") given.refuse(join_by_workers);
}

// Its requests start with OpenAI's defaults, where Caravan's start with llama.cpp's.
void settle_aphrodite(Line& line) {
  spread_over_devices(line, line.kept("-tp"), line.kept("-pp"));
  if (line.kinship == Kinship::flags) return;
  line.assume("--temp", "1");
  line.assume("--top-k", "0");
  line.assume("--top-p", "1");
  line.assume("--min-p", "0");
  line.assume("--repeat-last-n", "-1");
  line.assume("--temperature-last", "false");
}

constexpr Mode aphrodite_modes[] = {
    {"aphrodite", "serve", "serve", "--port 2242", "--host 0.0.0.0"},
    {"aphrodite", "run", "serve", "--port 2242", "--host 0.0.0.0"},
    {"aphrodite", "", "serve", "--port 2242", "--host 0.0.0.0"},
    {"vllm", "serve", "serve", "--port 8000", "--host 0.0.0.0"},
};

constexpr Effect own_nodes = noted("Caravan starts and links its own nodes");
constexpr Effect own_parsing = noted("tool calls and reasoning follow the model's chat template");

constexpr Rule aphrodite_rules[] = {
    // The model.
    {"--dtype", Takes::value, calls(choose_dtype)},
    {"-q,--quantization", Takes::value, calls(check_quantization)},
    {"--kv-cache-dtype", Takes::value, calls(choose_cache_type), std::nullopt,
     is_aphrodite_cache_type},
    {"--max-model-len", Takes::value, calls(choose_model_length)},
    {"--revision", Takes::value, calls(check_revision)},
    {"--load-format,--tokenizer-mode", Takes::value, noted("files are recognised by content")},
    {"--trust-remote-code", Takes::nothing, noted("Caravan runs no code that comes with a model")},
    {"--enable-lora", Takes::nothing, refused("Merge the adapter into the model first.")},
    {"--lora-modules", Takes::words, refused("Merge the adapter into the model first.")},
    {"--rope-scaling,--rope-theta,--hf-overrides", Takes::value,
     refused("It would change the output. Edit the model's config.json instead.")},
    // Nodes and devices.
    {"-tp,--tensor-parallel-size", Takes::value, kept, Kinship::flags},
    {"-pp,--pipeline-parallel-size", Takes::value, kept},
    {"--device", Takes::value, calls(choose_device), std::nullopt, is_aphrodite_device},
    {"-gmu", Takes::value, becomes("--gpu-memory-utilization")},
    {"--enforce-eager", Takes::switch_or_not, noted("there are no CUDA graphs")},
    {"--worker-use-ray,--engine-use-ray,--disable-custom-all-reduce", Takes::nothing, own_nodes},
    {"--distributed-executor-backend", Takes::value, own_nodes},
    {"-n,--nnodes", Takes::value, calls(check_node_count), Kinship::name},
    {"-r,--node-rank", Takes::value, calls(check_node_rank)},
    // Requests.
    {"--context-shift", Takes::nothing, calls(cache_prefixes), Kinship::command},
    {"--enable-prefix-caching,--enable-chunked-prefill", Takes::switch_or_not,
     noted("it is on already")},
    {"--no-enable-prefix-caching", Takes::nothing, becomes("--no-prefix-cache")},
    {"--swap-space", Takes::value, calls(choose_swap_gibibytes), Kinship::command},
    {"--max-num-batched-tokens", Takes::value, calls(limit_batched_tokens)},
    {"--block-size", Takes::value, noted("the cache's pages have one size")},
    {"--seed", Takes::value, calls(pass_seed), Kinship::command},
    {"--enable-auto-tool-choice", Takes::nothing, own_parsing},
    {"--tool-call-parser,--reasoning-parser", Takes::value, own_parsing},
    // The server.
    {"--api-key,--api-keys", Takes::words, becomes("--api-key"), Kinship::command},
    {"--served-model-name", Takes::words, becomes("--alias"), Kinship::command},
    {"--disable-log-requests,--disable-log-stats", Takes::nothing,
     noted("the log has one line for each call, without its text")},
    {"--ssl-keyfile,--ssl-certfile", Takes::value, refused("Put a proxy with TLS in front.")},
};

}  // namespace

const Dialect aphrodite_dialect{.engine = "Aphrodite or vLLM",
                                .modes = aphrodite_modes,
                                .rules = aphrodite_rules,
                                .settle = settle_aphrodite,
                                .takes_bare_model = true};

}  // namespace caravan::compat
