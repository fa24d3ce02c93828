#include <nlohmann/json.hpp>

#include <algorithm>

#include "cli/commands.h"
#include "cli/job/job.h"
#include "cli/job/text_file.h"
#include "cli/terminal.h"
#include "engine/generate.h"
#include "engine/perplexity.h"

namespace caravan {
namespace {

constexpr uint32_t default_chunk_tokens = 512;
// Enough rows of logits to multiply efficiently, and few enough to hold.
constexpr uint32_t scored_rows_per_step = 48;

// The text as llama-perplexity's -f reads it: without one last line end.
std::vector<TokenId> tokenize_for_scoring(const std::string& path, const Tokenizer& tokenizer) {
  std::string text = read_text_file(path);
  if (text.find('\r') != std::string::npos) {
    print_note(fmt::format(
        "note: {} has carriage returns, which are scored too, as llama-perplexity does. For the "
        "text alone, save it with LF line ends.",
        path));
  }
  if (text.ends_with('\n')) text.pop_back();
  return tokenizer.encode(text, {.parse_special = false});
}

struct PerplexityCommand {
  JobOptions job;
  std::optional<std::string> file;
  std::optional<std::string> text;
  uint32_t max_chunks = UINT32_MAX;
};

void declare(Flags& flags, PerplexityCommand& perplexity) {
  add_job_flags(flags, perplexity.job);
  flags.text("-f,--file", "FILE", "The text to score, in chunks of -c tokens (default: 512)",
             perplexity.file);
  flags.text("-p,--prompt", "TEXT", "A text to score whole, from its second token on",
             perplexity.text);
  flags.number("--chunks", "Scores only so many chunks", perplexity.max_chunks, 1, UINT32_MAX);
  flags.then([&perplexity] {
    if (perplexity.file.has_value() == perplexity.text.has_value())
      fail_as(ErrorKind::usage, "give exactly one of --file FILE and --prompt TEXT.");
    std::optional<uint32_t>& context = perplexity.job.engine.context;
    if (context && *context < 3)
      fail_as(ErrorKind::usage, "-c {} leaves no token to score. Give 3 or more.", *context);
  });
}

uint32_t chunk_length(const PerplexityCommand& command, const ModelSpec& spec,
                      const std::vector<TokenId>& tokens) {
  const std::optional<uint32_t> context = command.job.engine.context;
  if (command.text) {
    if (tokens.size() < 2) fail("the prompt has no token after its first. Give a longer text.");
    check_prompt(tokens, context.value_or(spec.trained_context), spec.vocabulary_size);
    return tokens.size();
  }
  const uint32_t length =
      context.value_or(std::clamp(spec.trained_context, 3U, default_chunk_tokens));
  if (tokens.size() < length) {
    fail("{} has {} tokens, but one chunk takes {}. Give a longer text, or lower -c.",
         *command.file, tokens.size(), length);
  }
  return length;
}

void execute(const PerplexityCommand& command, const Output& output) {
  Job job(command.job);
  const Tokenizer tokenizer = tokenizer_of(job.checkpoint());
  std::vector<TokenId> tokens = command.text ? tokenizer.encode(*command.text, {})
                                             : tokenize_for_scoring(*command.file, tokenizer);
  EngineOptions& options = job.engine_options();
  const uint32_t length = chunk_length(command, job.checkpoint().spec, tokens);
  // llama-perplexity counts each chunk's second half.
  const uint32_t scored = length - 1 - (command.text ? 0 : length / 2);
  const size_t chunks = std::min<size_t>(tokens.size() / length, command.max_chunks);
  tokens.resize(chunks * length);
  options.context = length;
  options.step_outputs = scored_rows_per_step;
  options.goal = Goal::prompts;
  Engine& engine = job.plan();
  job.load();

  const TokenizerSettings& settings = tokenizer.settings();
  const Perplexity perplexity = measure_perplexity(
      engine, tokens, settings.add_bos ? settings.bos : std::nullopt, scored,
      [&](const Perplexity& so_far) {
        print_note(fmt::format("chunk {} of {}: {:.4f}", so_far.chunks, chunks, so_far.value));
      });
  output.text(
      fmt::format("perplexity: {:.4f} +/- {:.4f}\n", perplexity.value, perplexity.standard_error));
  Json result = {{"perplexity", perplexity.value},
                 {"standard_error", perplexity.standard_error},
                 {"chunks", perplexity.chunks},
                 {"logits_hash", perplexity.logits_hash}};
  job.report(result);
  output.result(result);
}

}  // namespace

Action declare_perplexity(Flags& flags) {
  return make_action<PerplexityCommand>(flags, declare, execute);
}

}  // namespace caravan
