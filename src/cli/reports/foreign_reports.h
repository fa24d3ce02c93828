#pragma once

#include "cli/commands.h"
#include "engine/generate.h"
#include "os/stopwatch.h"
#include "text/detokenizer.h"

// The statistics of distributed-llama and llama.cpp, in the forms that people's scripts read.

namespace caravan {

enum class StandardStream { output, error };

struct ForeignReports {
  std::optional<StandardStream> token_lines;
  bool timings = false;
};

void add_foreign_report_flags(Flags& flags, ForeignReports& reports);

/// A line for the prompt and for each new token as it comes, with the coordinator's time and bytes.
/// On standard output they stand in for the answer; otherwise that follows them.
class TokenLines {
 public:
  TokenLines(StandardStream stream, const Output& output, const Engine& engine,
             const std::optional<Tokenizer>& tokenizer, std::span<const TokenId> prompt);

  /// Takes over the listener's text. Call it just before generating.
  void listen(GenerationListener& listener);
  void finish(const Generation& generation);

 private:
  struct Totals {
    double seconds = 0;
    double wait_seconds = 0;
    Bytes sent;
    Bytes received;
    uint32_t recoveries = 0;
  };

  Totals totals() const;
  void show_token(TokenId token);
  void show_cost(std::string_view label, std::string_view text);
  void show(const std::string& line) const;

  StandardStream stream_;
  const Output& output_;
  const Engine& engine_;
  std::optional<Detokenizer> detokenizer_;
  size_t unshown_prompt_tokens_;
  Stopwatch watch_;
  Totals before_;
  std::string answer_;
  std::function<void(std::string_view)> on_text_;
};

void print_llama_timings(double load_seconds, const Generation& generation);

}  // namespace caravan
