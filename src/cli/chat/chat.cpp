#include <nlohmann/json.hpp>

#include "base/inert_text.h"
#include "chat/history.h"
#include "chat/saved_chat.h"
#include "cli/chat/line_editor.h"
#include "cli/chat/session.h"
#include "cli/chat/slash_commands.h"
#include "cli/flags/sampling_flags.h"
#include "cli/terminal.h"
#include "os/ctrl_c.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

struct ChatCommand {
  ChatModelOptions model;
  ReplySettings settings;
  std::optional<std::string> system;
  std::optional<std::string> saved_chat;
  bool keeps_history = true;
};

void declare_chat_flags(Flags& flags, ChatCommand& chat) {
  add_job_flags(flags, chat.model.job);
  flags.text("--system", "TEXT", "The system message", chat.system);
  flags.text("--chat-template", "FILE", "A Jinja template, or its text, in place of the model's",
             chat.model.template_file);
  flags.text("--load", "FILE", "Goes on with a chat that /save wrote", chat.saved_chat);
  flags.toggle("--no-history", "Neither reads nor writes the file of typed lines",
               chat.keeps_history, false);
  add_sampling_flags(flags, chat.settings.request);
  add_speculation_flags(flags, chat.model.speculation);
  const uint64_t& seed = chat.settings.request.sampling.seed;
  flags.then([&chat, &seed, drawn = seed] { chat.settings.seed_is_fixed = seed != drawn; });
}

/// Nothing at the end of the input.
std::optional<Entry> read_entry(LineSource& source) {
  for (EntryBuilder builder;;) {
    const InputLine line = source.read(builder.is_open());
    if (line.kind == InputLine::Kind::end) return builder.finish();
    if (line.kind == InputLine::Kind::abandoned) {
      print_note(builder.is_open() || !line.text.empty() ? "" : "To leave: /exit or Ctrl-D.\n");
      builder = {};
    } else if (std::optional<Entry> entry = builder.add(line.text)) {
      return entry;
    }
  }
}

/// False if it ends the chat.
bool act_on(const std::optional<Entry>& entry, ChatSession& session) {
  if (!entry) return false;
  if (!entry->command.empty()) return obey(*entry, session);
  session.say(entry->text);
  return true;
}

// A person can put a mistake right, so only a signal other than Ctrl-C's ends this early.
void chat_in_terminal(LineSource& editor, ChatSession& session) {
  const CtrlC ctrl_c;
  print_note("Type a message, or /help.");
  for (bool goes_on = true; goes_on;) {
    try {
      print_note("");
      const std::optional<Entry> entry = read_entry(editor);
      CtrlC::reset();
      CtrlC::set_effect(CtrlC::Effect::interrupt);
      goes_on = act_on(entry, session);
      CtrlC::reset();
    } catch (const Error& error) {
      CtrlC::reset();
      if (interrupting_signal() != 0 || session.is_stranded()) throw;
      print_note(fmt::format("caravan: {}", inert_text(error.what())));
    }
  }
  if (an_answer_was_lost()) fail("not all replies could be written. Check where the output goes.");
}

void hold_chat(const ChatCommand& chat, const Output& output) {
  Conversation conversation = chat.saved_chat ? load_chat(*chat.saved_chat) : Conversation{};
  if (chat.system) conversation.system = *chat.system;
  ChatSession session(chat.model, chat.settings, std::move(conversation), output);
  if (const std::unique_ptr<LineSource> editor = make_line_editor(
          slash_command_names(), chat.keeps_history ? default_history_path() : "")) {
    chat_in_terminal(*editor, session);
  } else {
    for (PipedLines lines; act_on(read_entry(lines), session);) {
    }
  }
  output.result(session.report());
}

}  // namespace

Action declare_chat(Flags& flags) {
  return make_action<ChatCommand>(flags, declare_chat_flags, hold_chat);
}

}  // namespace caravan
