// llama.cpp's programs that run a model. Most of their flags are Caravan's own, and have no rule.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <climits>

#include "compat/devices.h"
#include "compat/dialect.h"
#include "compat/llama_cpp_dialogue.h"
#include "compat/named_templates.h"
#include "compat/words.h"

namespace caravan::compat {
namespace {

constexpr int most_guesses = 15;

// As in `ROCm0,ROCm1`.
bool is_device_list(const std::string& value, const Surroundings& /*surroundings*/) {
  if (is_own_gpu_name(value)) return false;
  return value == "none" || (!value.empty() && value.find(':') == std::string::npos &&
                             std::isdigit(static_cast<unsigned char>(value.back())) != 0);
}

void choose_split_mode(Line& line, const Given& given) {
  const std::string mode = given.choice("none,layer,row,tensor");
  if (mode == "none") return line.add(given, "--tensor-parallel-size", "1");
  line.add(given, "--split", mode == "layer" ? "pipeline" : "tensor");
}

void list_devices(Line& line, const Given& given) { line.add(given, "--device", "list"); }

void limit_guesses(Line& line, const Given& given) {
  line.add(given, "--draft-max",
           std::to_string(std::clamp(given.whole_number(0, INT_MAX), 1, most_guesses)));
}

// Its 0 is the model's own.
void check_rope(Line& /*line*/, const Given& given) {
  if (number_in(given.value) != 0.0) {
    given.refuse("It would change the output. Leave it out to use the model's own setting.");
  }
}

void check_guidance(Line& line, const Given& given) {
  if (number_in(given.value) != 1.0) given.refuse("It would change the output. Leave it out.");
  line.note_no_effect(given, "a scale of 1 is no guidance");
}

void omit_timings(Line& line, const Given& /*given*/) { line.remove("--timings"); }

// The message must not repeat the secret.
void refuse_token(Line& /*line*/, const Given& given) {
  Given{given.flag, ""}.refuse("Put the token in the variable HF_TOKEN.");
}

void settle_download(Line& line) {
  const Given* repository = line.kept("-hf");
  const Given* file = line.kept("-hff");
  if (repository == nullptr && file != nullptr) file->refuse("Give -hf with it.");
  if (repository == nullptr) return;
  const std::string& name = repository->value;
  line.add(*repository, "--model",
           file == nullptr ? name : name.substr(0, name.find(':')) + ":" + file->value);
}

// Caravan has one type for keys and values, so it takes the more exact.
void settle_cache_types(Line& line) {
  const Given* keys = line.kept("-ctk");
  const Given* values = line.kept("-ctv");
  if (keys == nullptr && values == nullptr) return;
  const auto type_of = [](const Given* given) -> std::string {
    if (given == nullptr) return "f16";
    if (!is_among(given->value, "f32,f16,q8_0")) {
      given->refuse("It would change the output. Give f32, f16 or q8_0.");
    }
    return given->value == "q8_0" ? "q8" : given->value;
  };
  const std::string key_type = type_of(keys);
  const std::string value_type = type_of(values);
  std::string type = key_type;
  if (key_type != value_type) {
    type = key_type == "f32" || value_type == "f32" ? "f32" : "f16";
    line.note(
        fmt::format("-ctk and -ctv differ, but the cache has one type, so both are {}.", type));
  }
  line.add(keys != nullptr ? *keys : *values, "--kv-cache-dtype", type);
}

// It lists the RPC servers first, and then this machine's devices.
void settle_shares(Line& line) {
  const Given* given = line.kept("-ts");
  if (given == nullptr) return;
  size_t servers = 0;
  for (const Given& list : line.all_kept("--rpc")) servers += split(list.value, ",").size();
  std::vector<std::string> shares = split(given->value, ",/");
  if (servers == 0 && is_own_gpu_name(line.value("--device").value_or(""))) {
    return line.add(*given, "--shares", fmt::format("{}", fmt::join(shares, ",")));
  }
  if (servers == 0) return tune_gpus(line, *given);
  double own = 0;
  for (size_t i = 0; i < shares.size(); ++i) {
    const std::optional<double> share = number_in(shares[i]);
    if (!share || *share < 0) given->reject("shares such as 3,1");
    if (i >= servers) own += *share;
  }
  shares.resize(servers, "0");
  line.add(*given, "--shares", fmt::format("{},{}", own, fmt::join(shares, ",")));
}

void settle_llama_cpp(Line& line) {
  for (const Given& list : line.all_kept("--rpc")) line.add(list, "--workers", list.value);
  if (line.value("--parallel") == "-1") line.remove("--parallel");  // Its word for the default.
  settle_shares(line);
  settle_download(line);
  settle_cache_types(line);
  settle_dialogue(line);
  drop_unused_template(line);
}

constexpr Mode llama_cpp_modes[] = {
    {"llama-cli,llama-completion", "", "run", "", "--escape --echo --timings"},
    {"llama-server", "", "serve"},
    {"llama-perplexity", "", "perplexity"},
};

constexpr Effect no_mapping = noted("each node reads its share of the weights into memory");
constexpr Effect no_log = noted("Caravan has one level of messages, on standard error");
constexpr Effect always_so = noted("Caravan always does so");
constexpr Effect own_cache = noted("Caravan manages its cache itself, in memory");
constexpr Effect own_threads = noted("Caravan places and schedules its own threads");
constexpr Effect other_output = refused("It would change the output. Leave it out.");

constexpr Rule llama_cpp_rules[] = {
    // The model.
    {"-hf,-hfr,--hf-repo", Takes::value, kept},
    {"-hff,--hf-file", Takes::value, kept},
    {"-md,--model-draft,--spec-draft-model,-hfd,--hf-repo-draft", Takes::value,
     becomes("--speculate")},
    {"--draft,--draft-n,--draft-max,--spec-draft-n-max", Takes::value, calls(limit_guesses),
     Kinship::name},
    {"--draft-min,--draft-p-min,--spec-draft-n-min,--spec-draft-p-min", Takes::value,
     noted("Caravan weighs each guess's chance against its cost")},
    {"-hft,--hf-token", Takes::value, calls(refuse_token)},
    {"-ctk,--cache-type-k", Takes::value, kept},
    {"-ctv,--cache-type-v", Takes::value, kept},
    {"--rope-freq-base,--rope-freq-scale", Takes::value, calls(check_rope)},
    {"--rope-scaling,--rope-scale,--yarn-orig-ctx,--yarn-ext-factor,--yarn-attn-factor,"
     "--yarn-beta-slow,--yarn-beta-fast,--override-kv,--control-vector,-mm,--mmproj",
     Takes::value, other_output},
    {"--lora,--lora-scaled,--lora-base", Takes::value,
     refused("It would change the output. Merge the adapter into the model first.")},
    // Prompts and sampling.
    {"--predict", Takes::value, becomes("--n-predict")},
    {"-jf", Takes::value, becomes("--json-schema-file")},
    {"--cfg-scale", Takes::value, calls(check_guidance)},
    {"--cfg-negative-prompt", Takes::value, noted("there is no guidance")},
    {"--chat-template", Takes::value, calls(choose_template), Kinship::command, is_template_name},
    {"--chat-template-file", Takes::value, becomes("--chat-template")},
    {"--jinja,--no-jinja", Takes::nothing, noted("chat templates always run as Jinja")},
    {"--no-display-prompt", Takes::nothing, kept},
    {"--display-prompt", Takes::nothing, becomes("--echo")},
    // Dialogues.
    {"-cnv,--conversation", Takes::nothing, kept},
    {"-no-cnv,--no-conversation", Takes::nothing, kept},
    {"-st,--single-turn", Takes::nothing, kept},
    {"-sys,--system-prompt", Takes::value, kept},
    {"-sysf,--system-prompt-file", Takes::value, calls(read_system_prompt)},
    {"-i,--interactive,-if,--interactive-first", Takes::nothing, kept},
    {"-r,--reverse-prompt", Takes::value, kept},
    {"--in-prefix", Takes::value, kept},
    {"--in-suffix", Takes::value, kept},
    {"-ins,--instruct,-cml,--chatml", Takes::nothing,
     refused("Give -cnv, which uses the model's chat template, or --chat-template.")},
    {"-co,--color", Takes::switch_or_not, noted("colours follow the terminal and NO_COLOR")},
    {"--simple-io,-mli,--multiline-input", Takes::nothing, noted("the chat has one way to type")},
    // Nodes and devices.
    {"--rpc", Takes::value, kept},
    {"-ts,--tensor-split", Takes::value, kept},
    {"-sm,--split-mode", Takes::value, calls(choose_split_mode)},
    {"-dev,--device", Takes::value, calls(choose_device), std::nullopt, is_device_list},
    {"--list-devices", Takes::nothing, calls(list_devices)},
    {"-ngl", Takes::value, becomes("--n-gpu-layers")},
    {"-mg,--main-gpu,-ngld,--gpu-layers-draft,-ot,--override-tensor,-ncmoe,--n-cpu-moe",
     Takes::value, calls(tune_gpus)},
    {"-nkvo,--no-kv-offload,--low-vram,-cmoe,--cpu-moe", Takes::nothing, calls(tune_gpus)},
    // Speed and memory.
    {"-ub,--ubatch-size", Takes::value, noted("-b alone sets the most tokens in one step")},
    {"-tb,--threads-batch", Takes::value, noted("-t sets the threads for prompts too")},
    {"--numa,--prio,--poll,-C,--cpu-mask,-Cr,--cpu-range,--cpu-strict,--threads-http", Takes::value,
     own_threads},
    {"-fa,--flash-attn", Takes::switch_or_not, noted("attention is always computed in blocks")},
    {"--mlock,--mmap,--no-mmap", Takes::nothing, no_mapping},
    {"-lm,--load-mode", Takes::value, no_mapping},
    {"-fit,--fit", Takes::switch_or_not, noted("memory is always planned")},
    {"--swa-full,-kvu,--kv-unified,--prompt-cache-all,--prompt-cache-ro", Takes::nothing,
     own_cache},
    {"--cache-reuse,-cram,--cache-ram,--prompt-cache", Takes::value, own_cache},
    {"--warmup,--no-warmup", Takes::nothing, noted("there is no warm-up")},
    {"-v,--verbose,--log-disable,--verbose-prompt", Takes::nothing, no_log},
    {"--log-file,--log-colors,--verbosity,--log-verbosity", Takes::value, no_log},
    {"--no-perf,--no-show-timings", Takes::nothing, calls(omit_timings)},
    // The server.
    {"--no-webui,--no-ui", Takes::nothing, noted("the web page is always served")},
    {"--ssl-key-file,--ssl-cert-file", Takes::value, refused("Put a proxy with TLS in front.")},
    {"-np", Takes::value, becomes("--parallel")},
    {"-to", Takes::value, becomes("--timeout")},
    {"-cb,--cont-batching,--metrics,--embedding,--embeddings", Takes::nothing, always_so},
};

}  // namespace

const Dialect llama_cpp_dialect{"llama.cpp", llama_cpp_modes, llama_cpp_rules, settle_llama_cpp};

}  // namespace caravan::compat
