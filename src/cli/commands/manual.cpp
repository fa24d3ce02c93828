#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/commands/synopsis.h"

namespace caravan {
namespace {

constexpr std::string_view manual_opening = R"(.TH CARAVAN 1 "" Caravan "User Commands"
.nh
.ad l
.SH NAME
caravan \- run large language models on one machine or split over many
.SH SYNOPSIS
.B caravan
.I COMMAND
.RI [ OPTION ...]
.SH DESCRIPTION
Caravan splits a model over this machine and any workers, and gives the same answer on every split.
Answers go to standard output, and everything else to standard error.
.I MODEL
is a file, a folder, or a name on Hugging Face.
.SH EXAMPLES
.nf
caravan run \-m HuggingFaceTB/SmolLM2\-135M\-Instruct \-\-chat \-p "Hello!"
caravan key
caravan serve \-m model.gguf \-\-workers pi1,pi2
.fi
.SH COMMANDS
)";

constexpr std::string_view manual_ending = R"(.SH EXIT STATUS
0 if done; 1 for a bad file or input; 2 for a bad command line; 3 if the model does not fit;
4 if a node is unreachable, refuses, or is lost beyond recovery; 130 after Ctrl\-C.
.SH ENVIRONMENT
.TP
.B CARAVAN_KEY
The cluster's key, in place of
.IR ~/.config/caravan/key .
.TP
.B CARAVAN_CACHE
The cache folder, in place of
.IR ~/.cache/caravan .
.TP
.BR HF_HOME ", " HF_TOKEN ", " HF_ENDPOINT
Where downloads go, who asks for them, and where they come from.
.SH SEE ALSO
The guides in
.IR share/doc/caravan ,
beside the folder that holds the program.
)";

std::string as_roff(std::string_view text) {
  std::string roff = "\\&";  // Keeps a leading dot from being a request.
  for (const char letter : text) {
    switch (letter) {
      case '\\': roff += "\\e"; break;
      case '-': roff += "\\-"; break;
      case '\'': roff += "\\(aq"; break;
      case '`': roff += "\\(ga"; break;
      default: roff += letter;
    }
  }
  return roff;
}

std::string manual_entry(const FlagSynopsis& flag) {
  const std::string names = as_roff(fmt::format("{}", fmt::join(flag.names, ", ")));
  const bool names_are_optional = flag.is_positional && !flag.names.empty();
  return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}{}\n",
                     names_are_optional ? "[" + names + "]" : names, as_roff(flag.type),
                     as_roff(flag.help), flag.is_required ? " (required)" : "");
}

std::string manual_page() {
  std::string page(manual_opening);
  for (const CommandSynopsis& command : command_synopses()) {
    page += fmt::format(".SS caravan {}\n{}.\n", command.name, as_roff(command.help));
    for (const FlagSynopsis& flag : command.flags) page += manual_entry(flag);
  }
  return page.append(manual_ending);
}

}  // namespace

Action declare_manual(Flags& /*flags*/) {
  return [](const Output& output) {
    const std::string page = manual_page();
    output.text(page);
    output.result({{"text", page}});
  };
}

}  // namespace caravan
