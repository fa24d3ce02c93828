#include "compat/llama_cpp_dialogue.h"

#include "base/error.h"
#include "base/utf8.h"
#include "compat/escapes.h"
#include "formats/chat_format.h"

namespace caravan::compat {
namespace {

/// The texts that a command line gives, with their escapes expanded if it asks for that.
struct DialogueTexts {
  explicit DialogueTexts(const Line& line)
      : expands(!line.has("--no-escape") &&
                (line.has("--escape") || line.kinship == Kinship::name)) {}

  std::string of(const std::string& text) const { return expands ? expand_escapes(text) : text; }
  std::string of(const Given* given) const { return given == nullptr ? "" : of(given->value); }

  bool expands;
};

// llama.cpp drops the line end that an editor leaves.
std::optional<std::string> read_without_line_end(const Line& line, const std::string& path) {
  std::optional<std::string> text = line.surroundings.read(path);
  if (text && text->ends_with('\n')) text->pop_back();
  return text;
}

[[noreturn]] void fail_to_read_prompt(const Given& given) {
  fail("cannot read {} as a regular file of up to {}. Check the path after {}.",
       printable(given.value, 1024), to_string(max_read_size), given.flag);
}

// A pipe or a vast file stays with -f, which drops nothing.
void read_prompt_file(Line& line) {
  const std::optional<std::string> path = line.value("--file");
  const std::optional<std::string> text = path ? read_without_line_end(line, *path) : std::nullopt;
  if (!text) return;
  line.remove("--file");
  line.pass("--prompt", text);
}

/// Turns `run` into `chat`, and returns the prompt that it had.
std::optional<std::string> begin_chat(Line& line, const DialogueTexts& texts) {
  read_prompt_file(line);
  if (const std::optional<std::string> path = line.value("--file")) {
    fail_to_read_prompt({"-f", *path});
  }
  const std::optional<std::string> prompt = line.value("--prompt");
  for (const char* flag : {"--prompt", "--escape", "--no-escape", "--echo", "--timings"}) {
    line.remove(flag);
  }
  line.command = "chat";
  return prompt ? std::optional(texts.of(*prompt)) : std::nullopt;
}

// What is typed goes into a running text, which is a chat with a template of its own.
void type_into_text(Line& line, const DialogueTexts& texts, const Given& source) {
  const std::string opening = begin_chat(line, texts).value_or("");
  const std::vector<Given> stops = line.all_kept("-r");
  const ChatFormat format{
      .start = opening,
      .user = {texts.of(line.kept("--in-prefix")), "\n" + texts.of(line.kept("--in-suffix"))},
      .assistant = {"", stops.empty() ? "" : texts.of(stops.front().value)}};
  line.add(source, "--chat-template",
           "{{- bos_token if texts_start_with_bos else '' -}}" + to_jinja(format));
  line.note(source.flag + " waits for your first line before it continues the prompt.");
}

void converse(Line& line, const DialogueTexts& texts) {
  const std::optional<std::string> prompt = begin_chat(line, texts);
  if (!prompt) return;
  line.pass("--system", prompt);
  line.note("in a conversation, the prompt is the system message. To ask it, give -st.");
}

void choose_dialogue(Line& line, const DialogueTexts& texts) {
  const auto has = [&](const char* name) { return line.kept(name) != nullptr; };
  const bool has_text = line.has("--prompt") || line.has("--file");
  const bool has_prompt = has_text || line.has("--messages") || line.has("--prompt-tokens");
  const bool shapes_text = has_text || has("-r") || has("--in-prefix") || has("--in-suffix");
  if (has("-i") && !has("-cnv") && (shapes_text || has("-no-cnv"))) {
    type_into_text(line, texts, *line.kept("-i"));
  } else if (has("-no-cnv")) {
    if (!has_prompt) line.pass("--prompt", "");
  } else if (has_text && (has("-st") || has("-sys"))) {
    if (!has("-st")) line.note("with a prompt and a system message, one answer ends the run.");
    line.remove("--echo");
    line.pass("--chat");
  } else if (has("-cnv") || has("-i") || (!has_prompt && line.kinship != Kinship::flags)) {
    converse(line, texts);
  }
}

}  // namespace

void read_system_prompt(Line& line, const Given& given) {
  const std::optional<std::string> text = read_without_line_end(line, given.value);
  if (!text) fail_to_read_prompt(given);
  line.keep("-sys", {given.flag, *text});
}

void settle_dialogue(Line& line) {
  const DialogueTexts texts(line);
  if (line.command == "run") {
    if (line.kinship == Kinship::name) read_prompt_file(line);
    choose_dialogue(line, texts);
  }
  if (line.kept("--no-display-prompt") != nullptr) line.remove("--echo");
  for (const Given& stop : line.all_kept("-r")) line.add(stop, "--stop", texts.of(stop.value));
  if (const Given* system = line.kept("-sys")) {
    if (line.command != "run") {
      line.add(*system, "--system", texts.of(system));
    } else if (line.has("--chat")) {
      line.add(*system, "--system", system->value);  // `run` expands the escapes itself.
    } else {
      line.note_no_effect(*system, "the prompt is continued as it is");
    }
  }
  for (const char* name : {"--in-prefix", "--in-suffix"}) {
    const Given* given = line.kept(name);
    if (given == nullptr || (line.kept("-i") != nullptr && line.kept("-cnv") == nullptr)) continue;
    if (line.command == "chat")
      given->refuse("It would replace the chat template. Give -i for it.");
    line.note_no_effect(*given, "nothing is typed without -i");
  }
}

}  // namespace caravan::compat
