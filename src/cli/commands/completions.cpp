#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/commands/synopsis.h"

namespace caravan {
namespace {

using Synopses = std::vector<CommandSynopsis>;

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

// One word of zsh or fish.
std::string shell_word(std::string_view text) {
  return '"' + with_backslashes(text, R"(\"$)") + '"';
}

// Backticks mark code in the help, but zsh would run what they enclose.
std::string plain_help(std::string help) {
  std::erase(help, '`');
  return help;
}

std::string bash_cases(const CommandSynopsis& command) {
  std::string cases, words;
  for (const FlagSynopsis& flag : command.flags) {
    if (flag.is_positional) words += flag.choices() + " ";
    for (const std::string& name : flag.names) {
      words += name + " ";
      if (flag.type.empty()) continue;
      cases += fmt::format(
          "    '{} {}') {} ;;\n", command.name, name,
          flag.takes_path() ? "compopt -o default" : fmt::format("words='{}'", flag.choices()));
    }
  }
  return fmt::format("{}    '{} '*) words='{}' ;;\n", cases, command.name, words);
}

std::string bash_script(const Synopses& commands) {
  std::string names, cases;
  for (const CommandSynopsis& command : commands) {
    names += command.name + " ";
    cases += bash_cases(command);
  }
  return fmt::format(R"(_caravan() {{
  local command=${{COMP_WORDS[1]}} words=
  if [[ $command == -* ]]; then command={}; elif ((COMP_CWORD == 1)); then command=; fi
  case "$command $3" in
    ' '*) words='{}' ;;
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -F _caravan caravan
)",
                     commands.front().name, names, cases);
}

std::string zsh_specifications(const FlagSynopsis& flag) {
  const std::string choices = flag.choices();
  const std::string listed = choices.empty() ? " " : "(" + choices + ")";
  const std::string value = flag.type.empty()
                                ? ""
                                : fmt::format(":{}:{}", with_backslashes(flag.type, ":"),
                                              flag.takes_path() ? "_files" : listed);
  std::string words = flag.is_positional ? " \\\n    " + shell_word(value) : "";
  for (const std::string& name : flag.names) {
    const std::string help = with_backslashes(plain_help(flag.help), R"(\[])");
    words += " \\\n    " + shell_word(fmt::format("*{}[{}]{}", name, help, value));
  }
  return words;
}

std::string zsh_script(const Synopses& commands) {
  std::string names, cases;
  for (const CommandSynopsis& command : commands) {
    names += fmt::format("  {}\n", shell_word(command.name + ":" + plain_help(command.help)));
    cases += fmt::format("  {}) _arguments", command.name);
    for (const FlagSynopsis& flag : command.flags) cases += zsh_specifications(flag);
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef caravan
local command=$words[2] names=(
{})
if [[ $command == -* ]]; then
  command={}
elif ((CURRENT == 2)); then
  _describe command names
  return
else
  shift words
  ((CURRENT--))
fi
case $command in
{}esac
)",
                     names, commands.front().name, cases);
}

std::string fish_line(const std::string& command, const FlagSynopsis& flag) {
  const std::string start = fmt::format("complete -c caravan -n '__caravan_runs {}'", command);
  const std::string choices = fmt::format("-a '{}'", flag.choices());
  std::string lines = flag.is_positional ? fmt::format("{} {}\n", start, choices) : "";
  if (flag.names.empty()) return lines;
  lines += start;
  for (const std::string& name : flag.names)
    lines += name.starts_with("--") ? " -l " + name.substr(2) : " -o " + name.substr(1);
  if (!flag.type.empty()) lines += flag.takes_path() ? " -rF" : " -x " + choices;
  return fmt::format("{} -d {}\n", lines, shell_word(plain_help(flag.help)));
}

std::string fish_script(const Synopses& commands) {
  std::string script = fmt::format(R"(function __caravan_runs
  set -l words (commandline -opc) (commandline -ct)
  test (string replace -r -- '^-.*' {} "$words[2]") = $argv[1]
end
complete -c caravan -f
)",
                                   commands.front().name);
  for (const CommandSynopsis& command : commands) {
    script += fmt::format("complete -c caravan -n __fish_is_first_arg -a {} -d {}\n", command.name,
                          shell_word(plain_help(command.help)));
    for (const FlagSynopsis& flag : command.flags) script += fish_line(command.name, flag);
  }
  return script;
}

struct CompletionsCommand {
  size_t shell = 0;
};

void declare(Flags& flags, CompletionsCommand& completions) {
  flags
      .value("SHELL", "bash|zsh|fish", "The shell",
             [&completions](const std::string& text) {
               completions.shell = parse_choice("completions", text, {"bash", "zsh", "fish"});
             })
      .required();
}

void execute(const CompletionsCommand& command, const Output& output) {
  constexpr std::array writers{bash_script, zsh_script, fish_script};
  const std::string script = writers[command.shell](command_synopses());
  output.text(script);
  output.result({{"text", script}});
}

}  // namespace

Action declare_completions(Flags& flags) {
  return make_action<CompletionsCommand>(flags, declare, execute);
}

}  // namespace caravan
