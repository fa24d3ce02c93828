#pragma once

#include <fmt/format.h>

#include "compat/translate.h"
#include "compat/words.h"

namespace caravan::compat {

using Words = std::vector<std::string>;
using FakeFiles = std::map<std::string, std::string>;

/// Some of Caravan's flags. The tests in tests/cli meet the real ones.
inline Surroundings fake_surroundings(const FakeFiles& files = {}) {
  Surroundings around{.exists = [files](const std::string& path) { return files.contains(path); },
                      .read =
                          [files](const std::string& path) {
                            return files.contains(path) ? std::optional(files.at(path))
                                                        : std::nullopt;
                          }};
  const auto declare = [&](const char* commands, const char* values, const char* toggles) {
    for (const std::string& command : split(commands, " ")) {
      std::vector<OwnFlag>& own = around.commands[command];
      for (const std::string& names : split(values, " ")) own.push_back({names, true});
      for (const std::string& names : split(toggles, " ")) own.push_back({names, false});
    }
  };
  declare("run chat serve bench perplexity worker", "-t,--threads --device --memory",
          "-h,--help --json");
  declare("run chat serve bench perplexity",
          "-m,--model --tokenizer -c,--ctx-size -b,--batch-size --activations --kv-cache-dtype "
          "--local --workers --shares --split --tensor-parallel-size --gpu-memory-utilization "
          "--n-gpu-layers",
          "");
  declare("run chat serve",
          "-n,--n-predict --temp,--temperature --top-k --top-p --min-p -s,--seed --stop "
          "--repeat-penalty --repeat-last-n --temperature-last --chat-template --speculate "
          "--draft-max",
          "--ignore-eos");
  declare("run chat", "--system", "");
  declare("run perplexity", "-p,--prompt -f,--file", "");
  declare("run serve", "", "--context-shift");
  declare("run", "--total-tokens --token-stats", "--chat -e,--escape --no-escape --echo --timings");
  declare("serve", "--parallel --swap-space --api-key,--api-keys -a,--alias,--served-model-name",
          "--no-prefix-cache");
  declare("serve worker", "--host --port", "");
  return around;
}

/// `line` starts with the program, and has spaces only between words.
inline Translation translate_line(std::string_view line, const FakeFiles& files = {}) {
  const Words words = split(line, " ");
  return translate(words[0], {words.begin() + 1, words.end()}, fake_surroundings(files));
}

inline std::string translated(std::string_view line, const FakeFiles& files = {}) {
  return fmt::format("{}", fmt::join(translate_line(line, files).arguments, " "));
}

}  // namespace caravan::compat
