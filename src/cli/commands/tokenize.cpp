#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/flags/model_flags.h"
#include "cli/job/prompt.h"
#include "cli/terminal.h"

namespace caravan {
namespace {

struct TokenizeCommand {
  std::string model;
  PromptOptions prompt;
};

void declare(Flags& flags, TokenizeCommand& tokenize) {
  add_model_name(flags, tokenize.model);
  add_prompt_flags(flags, tokenize.prompt);
  flags.then([&tokenize] {
    check_prompt_flags(tokenize.prompt, false, "-p TEXT, -f FILE and --messages FILE");
  });
}

void execute(const TokenizeCommand& command, const Output& output) {
  const Tokenizer tokenizer =
      open_tokenizer(locate_model(command.model, {.wanted = PullOptions::Wanted::description,
                                                  .progress = download_progress()}));
  const Prompt prompt = make_prompt(command.prompt, tokenizer, std::nullopt);
  if (!output.json()) return output.text(fmt::format("{}\n", fmt::join(prompt.tokens, " ")));
  output.result({{"tokens", prompt.tokens},
                 {"text", prompt.text},
                 {"decoded", tokenizer.decode(prompt.tokens)}});
}

}  // namespace

Action declare_tokenize(Flags& flags) {
  return make_action<TokenizeCommand>(flags, declare, execute);
}

}  // namespace caravan
