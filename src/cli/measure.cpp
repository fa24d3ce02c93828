// The commands that measure a model: `perplexity` and `bench`.

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/prompt.h"
#include "cli/terminal.h"
#include "engine/perplexity.h"
#include "os/files.h"

namespace caravan {
namespace {

constexpr uint32_t default_chunk_tokens = 512;
// Enough rows of logits to multiply efficiently, and few enough to hold.
constexpr uint32_t scored_rows_per_step = 48;

// The text as llama-perplexity's -f reads it: without one last line end.
std::vector<TokenId> tokenize_for_scoring(const std::string& path, const Tokenizer& tokenizer) {
  std::string text = decode_text(read_file(path, max_text_file_size));
  if (text.ends_with('\n')) text.pop_back();
  return tokenizer.encode(text, {.parse_special = false});
}

void add_rates(const char* name, const std::string& label, std::vector<double> rates,
               const Output& output, Json& result) {
  result[fmt::format("{}_samples", name)] = rates;
  Json& median = result[fmt::format("{}_tokens_per_s", name)] = 0.0;
  if (rates.empty()) return;
  std::ranges::sort(rates);
  median = (rates[(rates.size() - 1) / 2] + rates[rates.size() / 2]) / 2;
  output.text(fmt::format("{}: {:.2f} tokens/s ({:.2f} to {:.2f})\n", label, median.get<double>(),
                          rates.front(), rates.back()));
}

}  // namespace

void execute(const PerplexityCommand& command, const Output& output) {
  Job job(command.job);
  const Tokenizer tokenizer = tokenizer_of(job.checkpoint());
  std::vector<TokenId> tokens = tokenize_for_scoring(command.file, tokenizer);
  EngineOptions& options = job.engine_options();
  const uint32_t length = options.context.value_or(
      std::clamp(job.checkpoint().spec.trained_context, 3U, default_chunk_tokens));
  if (tokens.size() < length) {
    fail("{} has {} tokens, but one chunk takes {}. Give a longer text, or lower -c.", command.file,
         tokens.size(), length);
  }
  const size_t chunks = std::min<size_t>(tokens.size() / length, command.max_chunks);
  tokens.resize(chunks * length);
  options.context = length;
  options.step_outputs = scored_rows_per_step;
  Engine& engine = job.plan();
  job.load();

  const TokenizerSettings& settings = tokenizer.settings();
  const Perplexity perplexity = measure_perplexity(
      engine, tokens, settings.add_bos ? settings.bos : std::nullopt,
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

void execute(const BenchCommand& command, const Output& output) {
  Job job(command.job);
  Engine& engine = job.plan();
  Json result = {{"load_s", job.load()}};
  const BenchmarkSettings& settings = command.settings;
  const BenchmarkResult rates = run_benchmark(engine, settings);
  add_rates("prompt", fmt::format("prompt of {}", settings.prompt_tokens), rates.prompt, output,
            result);
  add_rates("decode", fmt::format("decoding {}", settings.decode_tokens), rates.decode, output,
            result);
  job.report(result);
  output.result(result);
}

}  // namespace caravan
