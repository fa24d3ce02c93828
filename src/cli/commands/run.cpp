#include <fmt/ranges.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include "base/inert_text.h"
#include "cli/commands.h"
#include "cli/flags/sampling_flags.h"
#include "cli/flags/scheduling_flags.h"
#include "cli/job/job.h"
#include "cli/job/prompt.h"
#include "cli/job/ranks.h"
#include "cli/job/speculation.h"
#include "cli/reports/foreign_reports.h"
#include "cli/reports/npy_file.h"
#include "cli/reports/pace.h"
#include "cli/terminal.h"
#include "engine/chat_turn.h"
#include "model/model.h"

namespace caravan {
namespace {

// Shows an answer as it comes, or collects it for the JSON result.
class Answer {
 public:
  Answer(const Output& output, size_t most_tokens) : output_(output) {
    // Room for any ordinary text, so that decoding allocates nothing.
    text_.reserve((output.json() ? 16 * most_tokens : 0) + 4096);
  }
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;
  // If the answer is cut short, the error should still start on a line of its own.
  ~Answer() {
    if (line_open_) print_note("");
  }

  void add(std::string_view text) {
    if (output_.json()) {
      text_ += text;
      return;
    }
    if (is_on_screen_) make_inert(text, text_);
    print_answer(is_on_screen_ ? text_ : text);
    line_open_ = true;
  }

  const std::string& finish() {
    output_.text("\n");
    line_open_ = false;
    return text_;
  }

 private:
  const Output& output_;
  // Open MPI gives its ranks a terminal even when its own output is a file or a pipe.
  const bool is_on_screen_ = ::isatty(STDOUT_FILENO) != 0 && rank_count() == 1;
  std::string text_;
  bool line_open_ = false;
};

void note_context(const Engine& engine, const Generation& generation) {
  if (generation.context_shifts > 0) {
    print_note(fmt::format(
        "note: the context of {} was full {} time{}, and older text was dropped.", engine.context(),
        generation.context_shifts, generation.context_shifts == 1 ? "" : "s"));
  }
  if (generation.finish == Generation::Finish::context_full) {
    const bool at_models_end = engine.context() >= engine.checkpoint().spec.trained_context;
    print_note(fmt::format("note: the context is full at {} tokens. {} for a longer answer.",
                           engine.context(), at_models_end ? "Shorten the prompt" : "Raise -c"));
  }
}

std::string describe_guesses(const Generation& generation) {
  if (generation.draft_tokens == 0) return {};
  return fmt::format("; {} of {} guesses were right", generation.accepted_draft_tokens,
                     generation.draft_tokens);
}

struct RunCommand {
  JobOptions job;
  PromptOptions prompt;
  GenerationRequest request;  ///< Its prompt is set if it was given as ids.
  SpeculationOptions speculation;
  std::optional<std::string> logits_file;
  uint32_t total_tokens = UINT32_MAX;
  bool echo = false;
  ForeignReports reports;
};

void declare(Flags& flags, RunCommand& run) {
  add_job_flags(flags, run.job);
  add_prompt_flags(flags, run.prompt);
  flags.value("--prompt-tokens", "ID,ID,...", "Token ids in place of text",
              [&run](const std::string& text) {
                run.request.prompt = parse_list<TokenId>("--prompt-tokens", text, UINT32_MAX);
              });
  add_sampling_flags(flags, run.request);
  add_context_shift_flags(flags, run.request);
  add_speculation_flags(flags, run.speculation);
  flags.text("--dump-logits", "FILE", "Writes each new token's logits as a NumPy array",
             run.logits_file);
  flags.number("--total-tokens", "The most tokens of the prompt and the answer together",
               run.total_tokens, 1, INT32_MAX);
  flags.toggle("--echo", "Prints the prompt before the answer", run.echo);
  add_foreign_report_flags(flags, run.reports);
  flags.then([&run] {
    check_prompt_flags(run.prompt, !run.request.prompt.empty(),
                       "-p TEXT, -f FILE, --messages FILE and --prompt-tokens IDS");
  });
}

/// Completes the request, and returns the prompt's text, if it was given as text.
std::string add_prompt(const RunCommand& command, const ModelSpec& spec,
                       const std::optional<Tokenizer>& tokenizer, GenerationRequest& request) {
  Prompt prompt;
  if (request.prompt.empty()) {
    prompt = make_prompt(command.prompt, *tokenizer,
                         command.job.engine.context.value_or(default_context(spec)));
    request.prompt = std::move(prompt.tokens);
    // A model can start from nothing but its BOS.
    if (request.prompt.empty() && tokenizer->settings().bos)
      request.prompt = {*tokenizer->settings().bos};
  }
  if (command.prompt.uses_template()) stop_at_end_of_turn(request, *tokenizer);
  if (request.prompt.size() > command.total_tokens) {
    fail(
        "the prompt has {} tokens, but --total-tokens (or --steps) allows {} with the answer. "
        "Raise that.",
        request.prompt.size(), command.total_tokens);
  }
  if (command.total_tokens != UINT32_MAX) {
    request.max_tokens =
        std::min<size_t>(request.max_tokens, command.total_tokens - request.prompt.size());
  }
  return std::move(prompt.text);
}

void execute(const RunCommand& command, const Output& output) {
  Job job(command.job);
  GenerationRequest request = command.request;
  std::optional<Tokenizer> tokenizer;
  if (request.prompt.empty() || job.checkpoint().read_tokenizer)
    tokenizer = tokenizer_of(job.checkpoint());
  const std::string prompt_text = add_prompt(command, job.checkpoint().spec, tokenizer, request);
  std::optional<NpyFile> dump;
  if (command.logits_file)
    dump.emplace(*command.logits_file, job.checkpoint().spec.vocabulary_size);
  Speculation speculation(command.speculation, job);
  Engine& engine = job.plan();
  check_request(request, engine.context(), job.checkpoint().spec.vocabulary_size);
  speculation.load();
  const double load_seconds = job.load();

  Answer answer(output, std::min(request.max_tokens, engine.context()));
  GenerationListener listener{.on_text = [&](std::string_view text) { answer.add(text); }};
  if (dump) listener.on_logits = [&](std::span<const float> logits) { dump->add_row(logits); };
  std::optional<TokenLines> lines;
  if (command.reports.token_lines) {
    lines.emplace(*command.reports.token_lines, output, engine, tokenizer, request.prompt);
    lines->listen(listener);
  }
  if (command.echo) output.text(prompt_text);
  request.hash_logits = output.json();
  const Generation generation =
      generate(engine, tokenizer, request, listener, speculation.drafter());
  if (!tokenizer) output.text(fmt::format("{}", fmt::join(generation.tokens, " ")));
  if (lines) lines->finish(generation);
  const std::string& text = answer.finish();
  if (dump) dump->commit();

  const double prompt_rate = per_second(request.prompt.size(), generation.prompt_seconds);
  const double decode_rate = per_second(generation.decode_steps, generation.decode_seconds);
  note_context(engine, generation);
  print_note(fmt::format(
      "loaded in {:.2f} s; {} prompt tokens at {:.1f} tokens/s; {} new at {:.1f} tokens/s{}",
      load_seconds, request.prompt.size(), prompt_rate, generation.tokens.size(), decode_rate,
      describe_guesses(generation)));
  if (command.reports.timings) print_llama_timings(load_seconds, generation);
  Json result = {
      {"prompt_tokens", request.prompt},
      {"tokens", generation.tokens},
      {"text", text},
      {"finish_reason", generation.finish == Generation::Finish::stop ? "stop" : "length"},
      {"logits_hash", generation.logits_hash},
      {"seed", request.sampling.seed},
      {"draft_tokens", generation.draft_tokens},
      {"accepted_draft_tokens", generation.accepted_draft_tokens},
      {"context_shifts", generation.context_shifts},
      {"timings",
       {{"load_s", load_seconds},
        {"prompt_tokens_per_s", prompt_rate},
        {"decode_tokens_per_s", decode_rate}}}};
  job.report(result);
  output.result(result);
}

}  // namespace

Action declare_run(Flags& flags) { return make_action<RunCommand>(flags, declare, execute); }

}  // namespace caravan
