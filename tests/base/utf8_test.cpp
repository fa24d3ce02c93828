#include "base/utf8.h"

#include <gtest/gtest.h>

#include <random>

namespace caravan {
namespace {

using namespace std::string_literals;
using State = Utf8Character::State;

TEST(Utf8, EncodesAsTheCompilerDoes) {
  std::string text;
  for (const char32_t code :
       std::u32string_view(U"\x7F\u0080\u07FF\u0800\uFFFF\U00010000\U0010FFFF")) {
    append_utf8(text, code);
  }
  EXPECT_EQ(text, "\x7F\u0080\u07FF\u0800\uFFFF\U00010000\U0010FFFF");
}

TEST(Utf8, CharactersComeBackAndTheirPrefixesAreIncomplete) {
  for (char32_t code = 0; code <= 0x10FFFF; code += code < 0x11000 ? 1 : 255) {
    if (code >= 0xD800 && code <= 0xDFFF) continue;
    std::string text;
    append_utf8(text, code);
    const Utf8Character whole = first_character(text + "\x80");
    ASSERT_TRUE(whole.code == code && whole.length == text.size() && whole.state == State::valid);
    for (text.pop_back(); !text.empty(); text.pop_back()) {
      ASSERT_EQ(first_character(text).state, State::incomplete);
    }
  }
}

// As Python's bytes.decode(errors="replace") has them.
TEST(Utf8, ReplacesEachMaximalSubpartOnce) {
  EXPECT_EQ(repair_utf8("a\xF1\x80\x80\xE1\x80\xC2z\x80z\x80\xBFz"), "a���z�z��z");
  EXPECT_EQ(repair_utf8("\xC0\xAF\xE0\x80\xBF\xF0\x81\x82"), "��������");  // Overlong.
  EXPECT_EQ(repair_utf8("\xED\xA0\x80"), "���");                           // A surrogate.
  EXPECT_EQ(repair_utf8("\xF4\x90\x80\x80\xFF"), "�����");                 // Past U+10FFFF.
  EXPECT_EQ(repair_utf8("\xF0\x9F\x90"), "�");
}

TEST(Utf8, AnyBytesBecomeValidAndPrintable) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string bytes(random() % 40, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    for (const std::string& text : {repair_utf8(bytes), decode_text("\xFF\xFE" + bytes)}) {
      ASSERT_EQ(repair_utf8(text), text);
    }
    const std::string line = printable(bytes, 20);
    ASSERT_EQ(repair_utf8(line), line);
    ASSERT_LE(line.size(), 26U);
    ASSERT_EQ(line.find_first_of("\n\r\x1B\x7F\0"s), std::string::npos);
  }
}

TEST(Utf8, DecodesTextAsEditorsSaveIt) {
  EXPECT_EQ(decode_text("é\r\n"), "é\r\n");
  EXPECT_EQ(decode_text("\xEF\xBB\xBFé"), "é");
  EXPECT_EQ(decode_text("\xFF\xFE\xE9\x00\x3D\xD8\x2A\xDC"s), "é🐪");
  EXPECT_EQ(decode_text("\xFE\xFF\x00\xE9\xD8\x3D\xDC\x2A"s), "é🐪");
  EXPECT_EQ(decode_text("\xFF\xFE\x3D\xD8z\x00z"s), "�z�");  // A lone surrogate; an odd byte.
}

TEST(Utf8, PrintableCutsBetweenCharacters) {
  EXPECT_EQ(printable("a\tb\u009Bc"), "a b c");
  EXPECT_EQ(printable("ééé", 3), "éé…");
  EXPECT_EQ(printable("abc", 3), "abc");
}

}  // namespace
}  // namespace caravan
