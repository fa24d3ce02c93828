#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/inert_text.h"
#include "base/near_names.h"

namespace caravan {
namespace {

TEST(InertText, ShowsControlCharacters) {
  EXPECT_EQ(inert_text("a\r\n\tb\x1b[2J\x07\x7f\u009b\x9b駱"), "a\n\tb␛[2J␇␡\uFFFD\uFFFD駱");
}

TEST(InertText, NoBytesLeaveAControlCharacter) {
  std::mt19937 random(3);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 9, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() % 3 == 0 ? 0xC2 : random());
    uint8_t last = 0;
    for (const uint8_t byte : inert_text(bytes)) {
      ASSERT_TRUE(byte == '\n' || byte == '\t' || (byte >= 0x20 && byte != 0x7F)) << round;
      ASSERT_FALSE((last == 0xC2 && byte < 0xA0) || (last < 0x80 && (byte & 0xC0) == 0x80))
          << round;
      last = byte;
    }
  }
}

TEST(NearNames, FindsSlipsAndShortForms) {
  constexpr std::array<std::string_view, 7> names{"run",     "remove",     "list", "--top-k",
                                                  "--model", "--ctx-size", "-c"};
  const std::pair<const char*, const char*> cases[] = {
      {"rnu", "run"},          {"rm", "remove"},       {"ls", "list"},        {"LIST", "list"},
      {"--top_k", "--top-k"},  {"--modle", "--model"}, {"-model", "--model"}, {"--c", "-c"},
      {"--ctx", "--ctx-size"}, {"walk", "none"},       {"-x", "none"},        {"", "none"}};
  for (const auto& [typed, meant] : cases) {
    EXPECT_EQ(nearest_name(typed, names).value_or("none"), meant) << typed;
  }
}

}  // namespace
}  // namespace caravan
