#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/benchmark.h"
#include "engine/engine.h"
#include "engine/generate.h"
#include "engine/open_model.h"

// A command line, parsed and checked.

namespace caravan {

/// What every command that runs a model takes.
struct JobOptions {
  ModelRequest model;
  EngineOptions engine;
  uint32_t local_nodes = 1;
  bool profile = false;
};

/// At most one of `text`, `file` and `messages_file` is set.
struct PromptOptions {
  std::optional<std::string> text;
  std::optional<std::string> file;
  std::optional<std::string> messages_file;
  bool chat = false;  ///< Sends the text or file as a user's message.
  std::optional<std::string> system;
  std::optional<std::string> template_file;
  EncodeOptions encoding;

  bool uses_template() const { return chat || messages_file; }
};

struct RunCommand {
  JobOptions job;
  PromptOptions prompt;
  GenerationRequest request;  ///< Its prompt is set if it was given as ids.
  std::optional<std::string> logits_file;
};

struct PerplexityCommand {
  JobOptions job;
  std::string file;
  uint32_t max_chunks = UINT32_MAX;
};

struct BenchCommand {
  JobOptions job;
  BenchmarkSettings settings;
};

struct TokenizeCommand {
  std::string model;
  PromptOptions prompt;
};

struct InspectCommand {
  ModelRequest model;
  bool list_tensors = false;
};

struct PullCommand {
  std::string model;
};

struct QuantizeCommand {
  ModelRequest model;
  std::string output_file;
  uint32_t threads = 0;
};

/// `--help`, `--version` and `--isa list`.
struct PrintCommand {
  std::string text;
};

using Command = std::variant<PrintCommand, RunCommand, PerplexityCommand, BenchCommand,
                             TokenizeCommand, InspectCommand, PullCommand, QuantizeCommand>;

/// Throws `ErrorKind::usage`. Sets `json` if `--json` was given, even then.
Command parse_command_line(std::vector<std::string> arguments, bool& json);

}  // namespace caravan
