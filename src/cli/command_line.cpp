#include "cli/command_line.h"

#include <CLI/CLI.hpp>

#include <algorithm>

#include "cli/device_list.h"
#include "cli/terminal.h"
#include "kernels/kernel_set.h"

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

void add_command(CLI::App& app, const Command& row, Action& chosen) {
  CLI::App& command = *app.add_subcommand(row.name, row.help);
  const auto flags = std::make_shared<Flags>();
  command.callback([flags, action = row.declare(*flags), &chosen] {
    flags->settle();
    chosen = action;
  });
  for (Flag& flag : flags->all()) add_option(command, flag);
  command.add_flag("--json")->description("Prints one JSON object");
}

std::string list_instruction_sets() {
  std::string lines;
  for (const InstructionSet& set : available_instruction_sets())
    lines += fmt::format("{}\n", set.name);
  return lines;
}

bool asks_for_list(const std::vector<std::string>& arguments, const std::string& flag) {
  const auto is_request = [&](const std::string& option, const std::string& value) {
    return option == flag && value == "list";
  };
  return std::ranges::count(arguments, flag + "=list") > 0 ||
         std::ranges::adjacent_find(arguments, is_request) != arguments.end();
}

}  // namespace

Action parse_command_line(std::span<const Command> commands, std::vector<std::string> arguments,
                          bool& json) {
  json = std::ranges::count(arguments, "--json") > 0;
  if (asks_for_list(arguments, "--isa")) return printing(list_instruction_sets());
  if (asks_for_list(arguments, "--device")) return show_devices;

  Action chosen;
  CLI::App app("Runs large language models on the machines that you already own.", "caravan");
  app.set_version_flag("--version", "caravan " CARAVAN_VERSION);
  app.require_subcommand(1);
  app.footer("Example: caravan run -m HuggingFaceTB/SmolLM2-135M-Instruct --chat -p \"Hello!\"");
  for (const Command& command : commands) add_command(app, command, chosen);

  const std::string first = arguments.empty() ? "" : arguments[0];
  if (first == "-h" || first == "--help" || first == "help") return printing(app.help());
  if (first.starts_with('-') && first != "--version") arguments.insert(arguments.begin(), "run");
  const auto named = [&](CLI::App* command) { return command->check_name(first); };
  if (!first.starts_with('-') && app.get_subcommands(named).empty()) {
    fail_as(ErrorKind::usage, "{}.\n\n{}",
            first.empty() ? "give a command"
                          : fmt::format("there is no command \"{}\"", printable(first)),
            app.help());
  }
  const std::string command = arguments[0];
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return printing(app.help());
  } catch (const CLI::CallForVersion& version) {
    return printing(fmt::format("{}\n", version.what()));
  } catch (const CLI::ParseError& error) {
    fail_as(ErrorKind::usage, "{}. See `caravan {} --help`.", printable(error.what(), 300),
            command);
  }
  // The word may have been some flag's value.
  json = app.get_subcommand(command)->count("--json") > 0;
  return chosen;
}

}  // namespace caravan
