#include "chat/entry.h"

#include <gtest/gtest.h>

#include <vector>

#include "support/expect_error.h"

namespace caravan {
namespace {

using Entries = std::vector<Entry>;

Entries entries_of(const std::vector<std::string_view>& lines) {
  Entries entries;
  EntryBuilder builder;
  for (const std::string_view line : lines) {
    if (const std::optional<Entry> entry = builder.add(line)) entries.push_back(*entry);
  }
  if (const std::optional<Entry> entry = builder.finish()) entries.push_back(*entry);
  return entries;
}

TEST(Entry, TellsCommandsFromMessages) {
  EXPECT_EQ(entries_of({"/Save  my file ", "", " \t", "/usr/bin?", "/* c */", " /exit", "/", "/?"}),
            (Entries{{"/save", "my file"},
                     {"", "/usr/bin?"},
                     {"", "/* c */"},
                     {"", " /exit"},
                     {"", "/"},
                     {"/?", ""}}));
}

TEST(Entry, ABackslashJoinsLines) {
  EXPECT_EQ(entries_of({"a\\", "\\", "  b", "/system c\\", "d", "C:\\ ", "open\\"}),
            (Entries{{"", "a\n\n  b"}, {"/system", "c\nd"}, {"", "C:\\"}, {"", "open"}}));
}

TEST(Entry, QuotesHoldAnything) {
  EXPECT_EQ(entries_of({R"(""")", "  a\\", "", "/exit", R"(""" )", R"("""/exit""")", R"("""open)"}),
            (Entries{{"", "  a\\\n\n/exit"}, {"", "/exit"}, {"", "open"}}));
  EXPECT_EQ(entries_of({R"("""Doc""" is what?)"}), (Entries{{"", R"("""Doc""" is what?)"}}));
}

TEST(Entry, StartsAfreshAfterTooMuch) {
  EntryBuilder builder;
  const std::string half = std::string(max_entry_size.count / 2, 'x') + "\\";
  EXPECT_FALSE(builder.add(half));
  EXPECT_TRUE(fails_with([&] { builder.add(half); }, {"limit of 4"}));
  EXPECT_EQ(builder.add("a"), (Entry{"", "a"}));
}

}  // namespace
}  // namespace caravan
