#include "cli/examples.h"

#include <fmt/core.h>

namespace caravan {
namespace {

struct Example {
  std::string_view line;  ///< After "caravan ".
  const char* purpose;
  bool is_first_step = false;  ///< Also shown in the program's own help.
};

constexpr Example examples[] = {
    {"chat -m HuggingFaceTB/SmolLM2-135M-Instruct", "Download a small model and talk to it", true},
    {"chat -m model.gguf --system \"Answer in French.\" --workers pi1,pi2",
     "Talk to a model that is split over three machines"},
    {"chat -m model.gguf --temp 0 < questions.txt", "Ask one question a line"},
    {"run -m HuggingFaceTB/SmolLM2-135M-Instruct --chat -p \"Why is the sky blue?\"",
     "Ask one question"},
    {"run -m model.gguf -p \"Once upon a time\" -n 64 --workers pi1,pi2",
     "Continue a text on this machine and two workers", true},
    {"serve -m model.gguf --port 8080", "Serve OpenAI's API and the web page", true},
    {"serve -m model.gguf --host 0.0.0.0 --api-key SECRET --workers auto",
     "Serve the network, with the workers that are found in it"},
    {"tokenize -m model.gguf -p \"Hello\"", "Show a text's ids"},
    {"perplexity -m model.gguf -f wiki.test.raw -c 512", "Score a text in chunks of 512 tokens"},
    {"bench -m model.gguf -p 512 -n 128", "Measure this machine"},
    {"bench -m config.json --random-weights --quantize q4_0 --workers pi1,pi2",
     "Measure a cluster before downloading the model"},
    {"worker --memory 3G", "Lend 3 GiB of this machine, once it has the cluster's key"},
    {"key", "Make the key, and get the line that starts each worker"},
    {"plan -m model.gguf --nodes 8G,8G,4G --link 1gbit,100us",
     "See what three machines would do before buying them"},
    {"nodes --workers pi1,pi2", "Check two workers"},
    {"inspect -m model.gguf --tensors", "Show a model's shape and tensors"},
    {"pull HuggingFaceTB/SmolLM2-135M-Instruct", "Download a model"},
    {"pull owner/repo:Q4_K_M", "Download one GGUF of a repository"},
    {"list", "Show the downloaded models and their sizes"},
    {"remove HuggingFaceTB/SmolLM2-135M-Instruct", "Delete a downloaded model"},
    {"remove owner/repo:Q8_0", "Delete one GGUF, and keep the others"},
    {"quantize -m HuggingFaceTB/SmolLM2-135M-Instruct --quantize q4_0 -o small.gguf",
     "Write a 4-bit GGUF"},
    {"manual | man -l -", "Read the man page without installing it"},
    {"completions bash > ~/.local/share/bash-completion/completions/caravan",
     "Let bash complete commands and flags"},
};

}  // namespace

std::string examples_for(std::string_view command) {
  std::string text = "Examples:";
  for (const Example& example : examples) {
    const std::string_view its_command = example.line.substr(0, example.line.find(' '));
    if (command.empty() ? example.is_first_step : its_command == command) {
      text += fmt::format("\n  # {}\n  caravan {}", example.purpose, example.line);
    }
  }
  return command.empty() ? text + "\n\n`caravan COMMAND --help` has a command's options." : text;
}

}  // namespace caravan
