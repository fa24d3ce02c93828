#include "cli/command_line.h"

#include <CLI/CLI.hpp>

#include <algorithm>

#include "base/near_names.h"
#include "cli/examples.h"
#include "cli/job/device_list.h"
#include "cli/terminal.h"

namespace caravan {
namespace {

Action printing(std::string text) {
  return [text = std::move(text)](const Output& /*output*/) { print_answer(text); };
}

void add_option(CLI::App& command, Flag& flag) {
  const auto set_each = [&flag](const CLI::results_t& texts) {
    flag.given = true;
    std::ranges::for_each(texts, flag.set);
    return true;
  };
  if (flag.type == nullptr) {
    command.add_flag_callback(
        flag.names, [set_each] { set_each({""}); }, flag.help);
    return;
  }
  command.add_option(flag.names, set_each, flag.help)
      ->type_name(flag.type)
      ->take_all()
      ->required(flag.is_required);
}

void add_options(CLI::App& command, const Command& row, Action& chosen) {
  command.footer(examples_for(row.name));
  const auto flags = std::make_shared<Flags>();
  command.callback([flags, action = row.declare(*flags), &chosen] {
    flags->settle();
    chosen = action;
  });
  for (Flag& flag : flags->all()) add_option(command, flag);
  command.add_flag("--json")->description("Prints one JSON object");
}

bool asks_for_list(const std::vector<std::string>& arguments, const std::string& flag) {
  const auto is_request = [&](const std::string& option, const std::string& value) {
    return option == flag && value == "list";
  };
  return std::ranges::count(arguments, flag + "=list") > 0 ||
         std::ranges::adjacent_find(arguments, is_request) != arguments.end();
}

[[noreturn]] void refuse_command(const std::string& word, std::span<const Command> commands,
                                 const CLI::App& app) {
  if (word.empty()) fail_as(ErrorKind::usage, "give a command.\n\n{}", app.help());
  std::vector<std::string_view> names;
  for (const Command& command : commands) names.emplace_back(command.name);
  names.emplace_back("--version");
  const std::string guess = did_you_mean(word, names);
  fail_as(ErrorKind::usage, "there is no command \"{}\".{}", printable(word),
          guess.empty() ? "\n\n" + app.help() : guess);
}

// Before any other complaint: a mistyped flag is also why a required one is missing.
void refuse_unknown_flags(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    for (const std::string& name : option->get_snames()) names.push_back("-" + name);
  }
  if (command.get_name() == "run") names.emplace_back("--version");
  for (const std::string& word : command.remaining()) {
    if (!word.starts_with('-') || word == "--") continue;
    const std::string flag = word.substr(0, word.find('='));
    fail_as(ErrorKind::usage, "`{0}` has no flag {1}.{2} See `caravan {0} --help`.",
            command.get_name(), printable(flag),
            did_you_mean(flag, std::vector<std::string_view>(names.begin(), names.end())));
  }
}

}  // namespace

Action parse_command_line(std::span<const Command> commands, std::vector<std::string> arguments,
                          bool& json) {
  json = std::ranges::count(arguments, "--json") > 0;
  if (asks_for_list(arguments, "--isa")) return show_instruction_sets;
  if (asks_for_list(arguments, "--device")) return show_devices;

  Action chosen;
  CLI::App app("Runs large language models on the machines that you already own.", "caravan");
  app.set_version_flag("--version", "caravan " CARAVAN_VERSION);
  app.require_subcommand(1);
  app.footer(examples_for(""));
  for (const Command& row : commands) app.add_subcommand(row.name, row.help);

  if (arguments.size() > 1 && arguments[0] == "help") arguments = {arguments[1], "--help"};
  const std::string first = arguments.empty() ? "" : arguments[0];
  if (first == "-h" || first == "--help" || first == "help") return printing(app.help());
  if (first.starts_with('-') && first != "--version") arguments.insert(arguments.begin(), "run");
  const auto named = [&](CLI::App* command) { return command->check_name(first); };
  if (!first.starts_with('-') && app.get_subcommands(named).empty()) {
    refuse_command(first, commands, app);
  }
  const std::string command = arguments[0];
  // Those of all commands would take a quarter of the program's start.
  for (const Command& row : commands) {
    if (command == row.name) add_options(*app.get_subcommand(command), row, chosen);
  }
  const auto explain_slips = [&] {
    for (const CLI::App* parsed : app.get_subcommands()) refuse_unknown_flags(*parsed);
  };
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::usage) explain_slips();
    throw;
  } catch (const CLI::CallForHelp&) {
    return printing(app.help());
  } catch (const CLI::CallForVersion& version) {
    return printing(fmt::format("{}\n", version.what()));
  } catch (const CLI::ParseError& error) {
    explain_slips();
    fail_as(ErrorKind::usage, "{}. See `caravan {} --help`.", printable(error.what(), 300),
            command);
  }
  // The word may have been some flag's value.
  json = app.get_subcommand(command)->count("--json") > 0;
  return chosen;
}

}  // namespace caravan
