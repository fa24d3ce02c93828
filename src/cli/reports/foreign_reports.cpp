#include "cli/reports/foreign_reports.h"

#include <utility>

#include "base/inert_text.h"
#include "cli/reports/pace.h"
#include "cli/terminal.h"

namespace caravan {
namespace {

struct Pace {
  Pace(size_t tokens, double seconds)
      : tokens_per_s(per_second(tokens, seconds)),
        milliseconds_each(tokens > 0 ? 1e3 * seconds / static_cast<double>(tokens) : 0) {}

  double tokens_per_s;
  double milliseconds_each;
};

std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    line += letter == '\n' ? "\\n" : letter == '\r' ? "\\r" : std::string(1, letter);
  }
  return inert_text(line);
}

}  // namespace

void add_foreign_report_flags(Flags& flags, ForeignReports& reports) {
  flags.value("--token-stats", "stdout|stderr",
              "Prints each token with its time and bytes, as distributed-llama does",
              [&reports](const std::string& text) {
                reports.token_lines = static_cast<StandardStream>(
                    parse_choice("--token-stats", text, {"stdout", "stderr"}));
              });
  flags.toggle("--timings", "Ends with llama.cpp's summary of the times", reports.timings);
}

TokenLines::TokenLines(StandardStream stream, const Output& output, const Engine& engine,
                       const std::optional<Tokenizer>& tokenizer, std::span<const TokenId> prompt)
    : stream_(output.json() ? StandardStream::error : stream),
      output_(output),
      engine_(engine),
      unshown_prompt_tokens_(prompt.size()) {
  if (tokenizer) detokenizer_.emplace(*tokenizer, prompt);
}

void TokenLines::listen(GenerationListener& listener) {
  on_text_ = std::exchange(listener.on_text, [this](std::string_view text) { answer_ += text; });
  listener.on_token = [this](const ScoredToken& scored) { show_token(scored.token); };
  before_ = totals();
}

void TokenLines::finish(const Generation& generation) {
  const auto show_phase = [&](const char* name, size_t tokens, double seconds) {
    const Pace pace(tokens, seconds);
    show(fmt::format("{}\n    nTokens: {}\n   tokens/s: {:.2f} ({:.2f} ms/tok)", name, tokens,
                     pace.tokens_per_s, pace.milliseconds_each));
  };
  show_phase("\nEvaluation", generation.prompt_tokens, generation.prompt_seconds);
  show_phase("Prediction", generation.decode_steps, generation.decode_seconds);
  if (stream_ == StandardStream::error && !answer_.empty()) on_text_(answer_);
}

TokenLines::Totals TokenLines::totals() const {
  const Node& node = engine_.own_node();
  const NodeReport report = node.report();
  return {watch_.seconds(), report.wait_seconds, report.sent, node.received(),
          engine_.recoveries()};
}

// The first token comes out of the prompt's last step, so its own line has nothing left to count.
void TokenLines::show_token(TokenId token) {
  if (const size_t count = std::exchange(unshown_prompt_tokens_, 0); count > 0) {
    show_cost("🔷️ Eval", fmt::format("({} tokens)", count));
  }
  show_cost("🔶 Pred",
            detokenizer_ ? on_one_line(detokenizer_->push(token)) : std::to_string(token));
}

void TokenLines::show_cost(std::string_view label, std::string_view text) {
  const Totals now = totals();
  // A recovery starts the node's counts again.
  if (now.recoveries != before_.recoveries) before_ = {.seconds = before_.seconds};
  const double waited = now.wait_seconds - before_.wait_seconds;
  const auto kilobytes = [](Bytes total, Bytes earlier) {
    return ceil_div(total.count - earlier.count, 1024);
  };
  show(fmt::format("{} {:4.0f} ms Sync {:4.0f} ms | Sent {:5} kB Recv {:5} kB | {}", label,
                   1e3 * std::max(now.seconds - before_.seconds - waited, 0.0), 1e3 * waited,
                   kilobytes(now.sent, before_.sent), kilobytes(now.received, before_.received),
                   text));
  before_ = now;
}

void TokenLines::show(const std::string& line) const {
  if (stream_ == StandardStream::error) return print_note(line);
  output_.text(line + "\n");
}

void print_llama_timings(double load_seconds, const Generation& generation) {
  const auto show = [](const char* name, double seconds, const std::string& details) {
    print_note(fmt::format("llama_perf_context_print: {:>11} time = {:10.2f} ms{}", name,
                           1e3 * seconds, details));
  };
  const auto show_phase = [&](const char* name, double seconds, size_t count, const char* unit) {
    const Pace pace(count, seconds);
    show(name, seconds,
         fmt::format(" / {:5} {:6} ({:8.2f} ms per token, {:8.2f} tokens per second)", count, unit,
                     pace.milliseconds_each, pace.tokens_per_s));
  };
  show("load", load_seconds, "");
  show_phase("prompt eval", generation.prompt_seconds, generation.prompt_tokens, "tokens");
  show_phase("eval", generation.decode_seconds, generation.decode_steps, "runs");
  show("total", generation.prompt_seconds + generation.decode_seconds,
       fmt::format(" / {:5} tokens", generation.prompt_tokens + generation.decode_steps));
}

}  // namespace caravan
