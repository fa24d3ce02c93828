#include <algorithm>
#include <random>

#include "base/utf8.h"
#include "cli/flags.h"
#include "cli/options.h"
#include "comm/local_cluster.h"
#include "formats/recipe.h"
#include "os/resources.h"

namespace caravan {
namespace {

constexpr uint32_t max_context = 1 << 24;
constexpr uint32_t max_threads = 1024;
constexpr uint32_t max_step_tokens = 16384;
constexpr uint32_t max_sequences = 256;

CLI::Option* add_model_name(Flags& flags, std::string& name) {
  return flags
      .text("-m,--model", "MODEL", "A file, a folder, or owner/repo[:TYPE] on Hugging Face", name)
      ->required();
}

CLI::Option* add_model_flags(Flags& flags, ModelRequest& model) {
  add_model_name(flags, model.name);
  flags.text("--tokenizer", "PATH", "A tokenizer to use in place of the model's own",
             model.tokenizer);
  return flags.value(
      "--quantize", "TYPE", "Quantizes float weights: q4_0, q4_k_m, q8_0, ... or none",
      [&model](const std::string& text) {
        model.quantize = recipe_names()[parse_choice("--quantize", text, recipe_names())];
      });
}

void add_random_weights_flag(Flags& flags, ModelRequest& model) {
  flags.toggle("--random-weights",
               "Fills the model's shape, even a bare config.json's, with seeded weights",
               model.random_weights);
}

void add_threads_flag(Flags& flags, uint32_t& threads) {
  threads = 0;
  flags.value("-t,--threads", "N", "Threads for each node (default: its part of the cores)",
              [&threads](const std::string& text) {
                threads = std::max(parse_number<int>("-t", text, -1, max_threads), 0);
              });
}

void add_arithmetic_flags(Flags& flags, EngineOptions& engine) {
  flags.value(
      "--activations", "q8|f32", "What quantized weights multiply (default: q8)",
      [&engine](const std::string& text) {
        engine.quantize_activations = parse_choice("--activations", text, {"q8", "f32"}) == 0;
      });
  flags.value("--kv-cache-dtype", "f32|f16|q8|fp8", "How the cache is stored (default: f16)",
              [&engine](const std::string& text) {
                engine.cache_type = static_cast<CacheType>(
                    parse_choice("--kv-cache-dtype", text, {"f32", "f16", "q8", "fp8"}));
              });
  flags.value(
      "--isa", "NAME", "Forces a kernel set; `list` prints this processor's",
      [&engine](const std::string& text) { engine.node.isa = choose_instruction_set(text).name; });
}

void add_cluster_flags(Flags& flags, JobOptions& job) {
  flags.number("--local", "Nodes on this machine, this process included", job.local_nodes, 1,
               max_local_nodes);
  flags.value(
      "--shares", "A,B,...", "The nodes' relative shares, this process first; 0 holds no weights",
      [&job](const std::string& text) { job.engine.shares = parse_list("--shares", text, 1e15); });
  flags.value("--split", "auto|tensor", "How the model is cut", [](const std::string& text) {
    parse_choice("--split", text, {"auto", "tensor"});
  });
  flags.value("--device", "auto|cpu", "Where this node computes", [](const std::string& text) {
    parse_choice("--device", text, {"auto", "cpu"});
  });
  flags.value("--memory", "SIZE", "The budget of this machine's nodes together, as in 900M or 1.5G",
              [&job](const std::string& text) {
                job.engine.memory = parse_size(text);
                if (job.engine.memory) return;
                fail_as(ErrorKind::usage,
                        "--memory got \"{}\", but takes a size such as 900M or 1.5G.",
                        printable(text));
              });
}

void add_job_flags(Flags& flags, JobOptions& job) {
  add_model_flags(flags, job.model);
  flags.value("-c,--ctx-size", "N",
              "The context (default: the least of the model's, 8192 and what fits)",
              [&job](const std::string& text) {
                job.engine.context = parse_number<uint32_t>("-c", text, 0, max_context);
                if (job.engine.context == 0) job.engine.context.reset();
              });
  add_threads_flag(flags, job.engine.node.threads);
  flags.number("-b,--batch-size", "The most tokens in one step (default: 256)",
               job.engine.step_tokens, 1, max_step_tokens);
  add_arithmetic_flags(flags, job.engine);
  add_cluster_flags(flags, job);
  flags.toggle("--profile", "Shows where this node's time went", job.profile);
}

void settle_job(JobOptions& job, const CLI::App& command) {
  const std::vector<double>& shares = job.engine.shares;
  if (!shares.empty() && command.count("--local") == 0) {
    job.local_nodes = std::min<size_t>(shares.size(), max_local_nodes);
  }
  if (!shares.empty() && shares.size() != job.local_nodes) {
    fail_as(ErrorKind::usage, "--shares lists {} shares for {} nodes. Give one for each node.",
            shares.size(), job.local_nodes);
  }
  const auto idle = static_cast<uint32_t>(std::ranges::count(shares, 0.0));
  if (idle == job.local_nodes) {
    fail_as(ErrorKind::usage, "--shares are all 0, so no node would hold the model. Raise one.");
  }
  uint32_t& threads = job.engine.node.threads;
  if (threads == 0) threads = std::max(usable_cores() / (job.local_nodes - idle), 1U);
}

void add_prompt_flags(Flags& flags, PromptOptions& prompt) {
  flags.text("-p,--prompt", "TEXT", "The text", prompt.text);
  flags.text("-f,--file", "FILE", "A file with the text", prompt.file);
  flags.text("--messages", "FILE", "A conversation, as an OpenAI request body",
             prompt.messages_file);
  CLI::Option* chat = flags.toggle(
      "--chat", "Sends the text as a user's message, through the chat template", prompt.chat);
  flags.text("--system", "TEXT", "A system message for --chat", prompt.system)->needs(chat);
  flags.text("--chat-template", "FILE", "A Jinja template to use in place of the model's",
             prompt.template_file);
  flags.toggle("--no-bos", "Adds no special tokens", prompt.encoding.add_special, false);
  flags.toggle("--no-parse-special", "Leaves text such as <s> as text",
               prompt.encoding.parse_special, false);
}

void check_prompt_flags(const PromptOptions& prompt, bool has_ids, const char* choices) {
  const std::array given{prompt.text.has_value(), prompt.file.has_value(),
                         prompt.messages_file.has_value(), has_ids};
  if (std::ranges::count(given, true) != 1)
    fail_as(ErrorKind::usage, "give exactly one of {}.", choices);
  if (prompt.chat && !prompt.text && !prompt.file)
    fail_as(ErrorKind::usage, "--chat needs -p or -f.");
  if (prompt.template_file && !prompt.uses_template()) {
    fail_as(ErrorKind::usage, "--chat-template needs --chat or --messages.");
  }
}

void add_sampling_flags(Flags& flags, GenerationRequest& request) {
  SamplerSettings& sampling = request.sampling;
  sampling.seed = std::random_device()();
  flags.value("-n,--n-predict", "N", "New tokens at most (default: until the context is full)",
              [&request](const std::string& text) {
                const auto count = parse_number<int32_t>("-n", text, -2, INT32_MAX);
                request.max_tokens = count < 0 ? UINT32_MAX : count;
              });
  flags.number("--temp,--temperature", "0 is greedy (default: 0.8)", sampling.temperature, -1e6,
               1e6);
  flags.value("--top-k", "N", "Keeps the N likeliest tokens; 0 keeps all (default: 40)",
              [&sampling](const std::string& text) {
                sampling.top_k = std::max(parse_number<int32_t>("--top-k", text, -1, INT32_MAX), 0);
              });
  flags.number("--top-p", "Keeps the likeliest tokens up to this probability (default: 0.95)",
               sampling.top_p, 0, 1);
  flags.number("--min-p", "Drops tokens this unlikely beside the best (default: 0.05)",
               sampling.min_p, 0, 1);
  flags.value("-s,--seed", "N", "Makes sampling repeatable (default, or -1: random)",
              [&sampling](const std::string& text) {
                if (text != "-1")
                  sampling.seed = parse_number<uint64_t>("--seed", text, 0, UINT64_MAX);
              });
  flags.toggle("--ignore-eos", "Never chooses a token that ends the answer", request.ignore_end);
  flags.value("--stop", "TEXT", "Ends the answer just before this text; may be repeated",
              [&request](const std::string& text) { request.stops.push_back(text); });
}

// Each `declare` adds a command's flags, and returns what completes it once they are parsed.
using Settle = std::function<void(const CLI::App&)>;

Settle declare(Flags& flags, RunCommand& run) {
  add_job_flags(flags, run.job);
  add_prompt_flags(flags, run.prompt);
  flags.value("--prompt-tokens", "ID,ID,...", "Token ids in place of text",
              [&run](const std::string& text) {
                run.request.prompt = parse_list<TokenId>("--prompt-tokens", text, UINT32_MAX);
              });
  add_sampling_flags(flags, run.request);
  flags.text("--dump-logits", "FILE", "Writes each new token's logits as a NumPy array",
             run.logits_file);
  return [&run](const CLI::App& command) {
    check_prompt_flags(run.prompt, !run.request.prompt.empty(),
                       "-p TEXT, -f FILE, --messages FILE and --prompt-tokens IDS");
    settle_job(run.job, command);
  };
}

Settle declare(Flags& flags, PerplexityCommand& perplexity) {
  add_job_flags(flags, perplexity.job);
  flags
      .text("-f,--file", "FILE", "The text to score, in chunks of -c tokens (default: 512)",
            perplexity.file)
      ->required();
  flags.number("--chunks", "Scores only so many chunks", perplexity.max_chunks, 1, UINT32_MAX);
  return [&perplexity](const CLI::App& command) {
    std::optional<uint32_t>& context = perplexity.job.engine.context;
    if (context && *context < 3)
      fail_as(ErrorKind::usage, "-c {} leaves no token to score. Give 3 or more.", *context);
    settle_job(perplexity.job, command);
  };
}

Settle declare(Flags& flags, BenchCommand& bench) {
  BenchmarkSettings& settings = bench.settings;
  add_job_flags(flags, bench.job);
  add_random_weights_flag(flags, bench.job.model);
  flags.number("-p,--n-prompt", "Prompt tokens (default: 512)", settings.prompt_tokens, 0,
               max_context / 2);
  flags.number("-n,--n-gen", "Decoded tokens (default: 128)", settings.decode_tokens, 0,
               max_context / 2);
  flags.number("-d,--n-depth", "Tokens already in the cache", settings.depth, 0, max_context / 2);
  flags.number("-r,--repetitions", "Measurements (default: 3)", settings.repetitions, 1, 10000);
  flags.number("--sequences", "Sequences at once", settings.sequences, 1, max_sequences);
  return [&bench, &settings](const CLI::App& command) {
    if (settings.context() == settings.depth) {
      fail_as(ErrorKind::usage, "-p and -n are both 0, which leaves nothing to measure.");
    }
    std::optional<uint32_t>& context = bench.job.engine.context;
    if (context && *context < settings.context()) {
      fail_as(ErrorKind::usage, "this benchmark needs a context of {}, but -c is {}. Leave -c out.",
              settings.context(), *context);
    }
    context = context.value_or(settings.context());
    bench.job.engine.sequences = bench.job.engine.step_outputs = settings.sequences;
    settle_job(bench.job, command);
  };
}

Settle declare(Flags& flags, TokenizeCommand& tokenize) {
  add_model_name(flags, tokenize.model);
  add_prompt_flags(flags, tokenize.prompt);
  return [&tokenize](const CLI::App& /*command*/) {
    check_prompt_flags(tokenize.prompt, false, "-p TEXT, -f FILE and --messages FILE");
  };
}

Settle declare(Flags& flags, InspectCommand& inspect) {
  add_model_flags(flags, inspect.model);
  flags.toggle("--tensors", "Lists every tensor", inspect.list_tensors);
  return {};
}

Settle declare(Flags& flags, PullCommand& pull) {
  flags
      .text("MODEL,-m,--model", "NAME", "owner/repo, or owner/repo:TYPE for one GGUF in it",
            pull.model)
      ->required();
  return {};
}

Settle declare(Flags& flags, QuantizeCommand& quantize) {
  add_model_flags(flags, quantize.model)->required();
  add_random_weights_flag(flags, quantize.model);
  add_threads_flag(flags, quantize.threads);
  flags.text("-o,--output", "FILE", "The GGUF file to write", quantize.output_file)->required();
  return [&quantize](const CLI::App& /*command*/) {
    if (quantize.threads == 0) quantize.threads = usable_cores();
  };
}

template <class Options>
void add_command(CLI::App& app, const char* name, const char* help, Command& chosen) {
  CLI::App& command = *app.add_subcommand(name, help);
  Flags flags(command);
  const auto options = std::make_shared<Options>();
  command.callback([settle = declare(flags, *options), options, &command, &chosen] {
    if (settle) settle(command);
    chosen = *options;
  });
  command.add_flag("--json")->description("Prints one JSON object");
}

std::string list_instruction_sets() {
  std::string lines;
  for (const InstructionSet& set : available_instruction_sets())
    lines += fmt::format("{}\n", set.name);
  return lines;
}

bool asks_for_instruction_sets(const std::vector<std::string>& arguments) {
  const auto is_request = [](const std::string& option, const std::string& value) {
    return option == "--isa" && value == "list";
  };
  return std::ranges::count(arguments, "--isa=list") > 0 ||
         std::ranges::adjacent_find(arguments, is_request) != arguments.end();
}

}  // namespace

Command parse_command_line(std::vector<std::string> arguments, bool& json) {
  json = std::ranges::count(arguments, "--json") > 0;
  if (asks_for_instruction_sets(arguments)) return PrintCommand{list_instruction_sets()};

  Command chosen;
  CLI::App app("Runs large language models on the machines that you already own.", "caravan");
  app.set_version_flag("--version", "caravan " CARAVAN_VERSION);
  app.require_subcommand(1);
  app.footer("Example: caravan run -m HuggingFaceTB/SmolLM2-135M-Instruct --chat -p \"Hello!\"");
  add_command<RunCommand>(app, "run", "Continues a text (the default command)", chosen);
  add_command<TokenizeCommand>(app, "tokenize", "Prints a text's token ids", chosen);
  add_command<PerplexityCommand>(app, "perplexity", "Scores a text as llama-perplexity does",
                                 chosen);
  add_command<BenchCommand>(app, "bench", "Measures prompt and decoding speed", chosen);
  add_command<InspectCommand>(app, "inspect", "Says what a file is", chosen);
  add_command<PullCommand>(app, "pull", "Downloads a model", chosen);
  add_command<QuantizeCommand>(app, "quantize", "Writes a quantized GGUF file", chosen);

  const std::string first = arguments.empty() ? "" : arguments[0];
  if (first == "-h" || first == "--help" || first == "help") return PrintCommand{app.help()};
  if (first.starts_with('-') && first != "--version") arguments.insert(arguments.begin(), "run");
  const auto named = [&](CLI::App* command) { return command->check_name(first); };
  if (!first.starts_with('-') && app.get_subcommands(named).empty()) {
    fail_as(ErrorKind::usage, "{}.\n\n{}",
            first.empty() ? "give a command"
                          : fmt::format("there is no command \"{}\"", printable(first)),
            app.help());
  }
  const std::string command = arguments[0];
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return PrintCommand{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return PrintCommand{fmt::format("{}\n", version.what())};
  } catch (const CLI::ParseError& error) {
    fail_as(ErrorKind::usage, "{}. See `caravan {} --help`.", printable(error.what(), 300),
            command);
  }
  // The word may have been some flag's value.
  json = app.get_subcommand(command)->count("--json") > 0;
  return chosen;
}

}  // namespace caravan
