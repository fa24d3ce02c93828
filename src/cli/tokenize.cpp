#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/prompt.h"
#include "cli/terminal.h"

namespace caravan {

void execute(const TokenizeCommand& command, const Output& output) {
  const Tokenizer tokenizer =
      open_tokenizer(locate_model(command.model, {.wanted = PullOptions::Wanted::description,
                                                  .progress = download_progress()}));
  const Prompt prompt = make_prompt(command.prompt, tokenizer, FileReading::byte_for_byte);
  if (!output.json()) return output.text(fmt::format("{}\n", fmt::join(prompt.tokens, " ")));
  output.result({{"tokens", prompt.tokens},
                 {"text", prompt.text},
                 {"decoded", tokenizer.decode(prompt.tokens)}});
}

}  // namespace caravan
