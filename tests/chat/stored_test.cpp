#include <gtest/gtest.h>

#include <random>

#include "base/utf8.h"
#include "chat/history.h"
#include "chat/saved_chat.h"
#include "os/files.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

TEST(SavedChat, AnyTextComesBack) {
  const ScratchFolder folder;
  std::mt19937 random(2);
  const auto text = [&] {
    std::string some;
    for (size_t left = random() % 12; left > 0; --left) {
      append_utf8(some, random() % 4 == 0 ? 0x1F400 + random() % 64 : random() % 256);
    }
    return some;
  };
  for (int round = 0; round < 20; ++round) {
    Conversation conversation{text()};
    for (size_t left = 1 + random() % 4; left > 0; --left) {
      conversation.turns.push_back({text(), text(), text()});
    }
    save_chat(conversation, "m.gguf", folder.path_of("chat"));
    EXPECT_EQ(load_chat(folder.path_of("chat")), conversation) << round;
  }
}

TEST(SavedChat, ReadsVersion1AndPlainMessages) {
  const ScratchFolder folder;
  const std::string messages = R"([{"role": "system", "content": "s"},
      {"role": "user", "content": [{"type": "text", "text": "u"}]},
      {"role": "assistant", "content": "a", "reasoning_content": "r"}])";
  for (const std::string& text :
       {R"({"format": "caravan-chat", "version": 1, "messages": )" + messages + "}",
        R"({"model": "x", "messages": )" + messages + "}\r\n", "\xEF\xBB\xBF" + messages}) {
    EXPECT_EQ(load_chat(folder.write("chat", text)), (Conversation{"s", {{"u", "a", "r"}}}));
  }
}

TEST(SavedChat, NamesWhatIsWrong) {
  const ScratchFolder folder;
  const std::string user = R"({"role": "user", "content": "u"})";
  const std::pair<std::string, const char*> cases[] = {
      {R"({"format": "caravan-chat", "version": 2, "turns": 0})", "version 2"},
      {R"({"format": "caravan-chat", "version": 1, "messa)", "JSON"},
      {"7", "messages"},
      {"[" + user + "]", "no reply"},
      {"[" + user + "," + user + "]", "messages[1] has the role \"user\""},
      {"[" + user + R"(, {"role": "assistant", "tool_calls": [{}]}])", "calls tools"}};
  for (const auto& one : cases) {
    EXPECT_TRUE(fails_with([&] { load_chat(folder.write("bad.json", one.first)); },
                           {"bad.json", one.second}));
  }
}

TEST(SavedChat, ReplacesNoOtherFile) {
  const ScratchFolder folder;
  const std::string path = folder.write("config.json", R"({"messages": []})");
  EXPECT_TRUE(fails_with([&] { save_chat({"s"}, "m", path); }, {"not a saved chat"}));
  EXPECT_EQ(read_file(path, kibibytes(1)), R"({"messages": []})");
}

TEST(ChatHistory, KeepsTheNewestLinesOnce) {
  const ScratchFolder folder;
  std::string full = R"({"version": 1, "lines": ["oldest")";
  for (size_t line = 1; line < max_history_lines; ++line) full += R"(, "old")";
  const std::string path = folder.write("caravan/history.json", full + "]}");
  for (const std::string& line :
       std::vector<std::string>{"a\nb", "a\nb", " secret", "", std::string(5000, 'x')}) {
    add_to_history(path, line);
  }
  std::vector<std::string> expected(max_history_lines - 1, "old");
  expected.emplace_back("a\nb");
  EXPECT_EQ(read_history(path), expected);
}

TEST(ChatHistory, GoesOnInAFileThatWasEmptied) {
  const ScratchFolder folder;
  const std::string path = folder.write("caravan/history.json", "");
  add_to_history(path, "a");
  EXPECT_EQ(read_history(path), std::vector<std::string>{"a"});
}

}  // namespace
}  // namespace caravan
