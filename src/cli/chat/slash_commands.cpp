#include "cli/chat/slash_commands.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/inert_text.h"
#include "base/near_names.h"
#include "chat/saved_chat.h"
#include "cli/chat/session.h"
#include "cli/flags/cache_flags.h"
#include "cli/terminal.h"
#include "compat/mlc_models.h"

namespace caravan {
namespace {

// As a shell would read it, and as a file that is dragged into a terminal arrives.
std::string typed_path(const std::string& text) {
  const bool is_quoted =
      text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return with_home_spelled_out(is_quoted ? text.substr(1, text.size() - 2) : text);
}

// MLC's users name a model by its id, under the folder in which they keep the present one.
std::optional<std::string> mlc_folder_beside(const std::string& present, const std::string& id) {
  const auto exists = [](const std::string& path) { return ::access(path.c_str(), F_OK) == 0; };
  if (exists(id)) return std::nullopt;
  const compat::Surroundings disk{.exists = exists};
  for (const char* above : {"/..", "/../.."}) {
    if (auto folder = compat::find_mlc_folder(present + above, id, disk)) {
      std::error_code error;
      return std::filesystem::proximate(*folder, error);
    }
  }
  return compat::find_mlc_folder(compat::mlc_default_root, id, disk);
}

std::string turns_text(const Conversation& conversation) {
  const size_t count = conversation.turns.size();
  return fmt::format("{} turn{}", count, count == 1 ? "" : "s");
}

void show_help(ChatSession& session, const std::string& nothing);

void show_statistics(ChatSession& session, const std::string& /*nothing*/) {
  print_note(session.statistics());
}

void reset_chat(ChatSession& session, const std::string& /*nothing*/) {
  session.set_conversation({.system = session.conversation().system});
  print_note("This is a new chat.");
}

void reload_model(ChatSession& session, const std::string& name) {
  const std::string path = typed_path(name);
  session.reload(path.empty() ? path
                              : mlc_folder_beside(session.model_name(), path).value_or(path));
}

void change_settings(ChatSession& session, const std::string& assignments) {
  session.settings() = with_assignments(session.settings(), assignments);
  print_note(inert_text(describe(session.settings())));
}

void change_system(ChatSession& session, const std::string& text) {
  if (!text.empty()) session.set_system(text == "none" ? "" : text);
  const std::string& system = session.conversation().system;
  print_note(system.empty() ? "There is no system message."
             : text.empty() ? inert_text(system)
                            : "The system message is set.");
}

void save_to(ChatSession& session, const std::string& text) {
  const std::string path = typed_path(text);
  save_chat(session.conversation(), session.model_name(), path);
  print_note(fmt::format("Saved {} in {}.", turns_text(session.conversation()), inert_text(path)));
}

void load_from(ChatSession& session, const std::string& text) {
  session.set_conversation(load_chat(typed_path(text)));
  const Conversation& loaded = session.conversation();
  print_note(fmt::format("Loaded {}.", turns_text(loaded)));
  if (loaded.turns.empty()) return;
  print_note(fmt::format("> {}\n{}", printable(loaded.turns.back().message, 200),
                         printable(loaded.turns.back().reply.value_or(""), 400)));
}

struct SlashCommand {
  std::string_view name;
  std::string_view argument;  ///< In brackets if it may be left out.
  const char* help;           ///< Null for another program's name for a command.
  void (*run)(ChatSession& session, const std::string& argument);  ///< Null ends the chat.
};

constexpr SlashCommand slash_commands[] = {
    {"/help", "", "Shows this", show_help},
    {"/exit", "", "Ends the chat, as Ctrl-D does", nullptr},
    {"/stats", "", "Shows the last reply's speed and tokens", show_statistics},
    {"/reset", "", "Starts a new chat, with the same system message", reset_chat},
    {"/reload", "[MODEL]", "Loads the model again, or another; the chat goes on", reload_model},
    {"/set", "[NAME=VALUE;...]", "Changes sampling: /set temperature=0.2;seed=1", change_settings},
    {"/system", "[TEXT|none]", "Shows, sets or removes the system message", change_system},
    {"/save", "FILE", "Writes the chat to a file", save_to},
    {"/load", "FILE", "Goes on with a saved chat, in place of this one", load_from},
    {"/?", "", nullptr, show_help},
    {"/quit", "", nullptr, nullptr},
    {"/bye", "", nullptr, nullptr},
    {"/metrics", "", nullptr, show_statistics},
    {"/clear", "", nullptr, reset_chat},
};

void show_help(ChatSession& /*session*/, const std::string& /*nothing*/) {
  for (const SlashCommand& command : slash_commands) {
    if (command.help == nullptr) continue;
    print_note(fmt::format("  {:<23}{}", fmt::format("{} {}", command.name, command.argument),
                           command.help));
  }
  print_note(
      "Ctrl-C stops a reply. For several lines, paste them, press Alt-Enter, end a line\n"
      "with \\, or put them between \"\"\" and \"\"\".");
}

}  // namespace

std::vector<std::string> slash_command_names() {
  std::vector<std::string> names;
  for (const SlashCommand& command : slash_commands) names.emplace_back(command.name);
  return names;
}

bool obey(const Entry& entry, ChatSession& session) {
  const auto* command = std::ranges::find(slash_commands, entry.command, &SlashCommand::name);
  if (command == std::end(slash_commands)) {
    const std::vector<std::string> names = slash_command_names();
    fail_as(ErrorKind::usage,
            "there is no command {}.{} See /help. To send such a text, start it with a space.",
            printable(entry.command),
            did_you_mean(entry.command, std::vector<std::string_view>(names.begin(), names.end())));
  }
  if (command->argument.empty() && !entry.text.empty()) {
    fail_as(ErrorKind::usage, "{} got \"{}\", but takes nothing. Type it alone.", command->name,
            printable(entry.text));
  }
  if (entry.text.empty() && !command->argument.empty() && !command->argument.starts_with('[')) {
    fail_as(ErrorKind::usage, "{0} needs a file's name, as in {0} chat.json.", command->name);
  }
  if (command->run != nullptr) command->run(session, entry.text);
  return command->run != nullptr;
}

}  // namespace caravan
