#include "base/json.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <random>

#include "base/json_members.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

constexpr std::string_view sample_json =
    R"({"z":[1,-2,3.5,18446744073709551615],"a":{"b":null,"c":[true,false,[]]},"é":"\n","e":{}})";

TEST(Json, KeepsOrderAndValues) {
  EXPECT_EQ(to_json_text(parse_json(sample_json, "f")), sample_json);
}

TEST(Json, ARepeatedKeyKeepsItsFirstPlaceAndLastValue) {
  EXPECT_EQ(to_json_text(parse_json(R"({"a":1,"b":2,"a":3})", "f")), R"({"a":3,"b":2})");
}

TEST(Json, AgreesWithTheLibrarysParserOnDamagedText) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string text(sample_json);
    text[random() % text.size()] = sample_json[random() % sample_json.size()];
    if (Json::accept(text)) {
      ASSERT_EQ(parse_json(text, "f.json"), Json::parse(text)) << text;
    } else {
      ASSERT_TRUE(fails_with([&] { parse_json(text, "f.json"); }, {"f.json"})) << text;
    }
  }
}

TEST(Json, TellsCutTextFromWrongText) {
  for (size_t length = 0; length < sample_json.size(); ++length) {
    EXPECT_TRUE(fails_with([&] { parse_json(sample_json.substr(0, length), "f"); }, {"incomplete"}))
        << length;
  }
  EXPECT_TRUE(fails_with([] { parse_json("{\n\"a\" 1}", "f"); }, {"not valid JSON", "line 2"}));
  EXPECT_TRUE(fails_with([] { parse_json("[1e999]", "f"); }, {"not valid JSON"}));
}

TEST(Json, NestingHasALimit) {
  const std::string deepest = std::string(max_json_depth, '[') + std::string(max_json_depth, ']');
  EXPECT_EQ(to_json_text(parse_json(deepest, "f")), deepest);
  EXPECT_TRUE(fails_with([&] { parse_json("[" + deepest + "]", "f"); }, {"64 levels"}));
}

TEST(Json, ReadsUtf16AndWritesOnlyUtf8) {
  const auto file = memory_source("f", std::string("\xFF\xFE[\0]\0", 6));
  EXPECT_EQ(read_json(*file, kibibytes(1)), Json::array());
  EXPECT_EQ(to_json_text("a\xFF"), "\"a�\"");
}

TEST(Json, NamesUtf16ThatHasNoMark) {
  for (const char* bytes : {"{\0}\0", "\0{\0}"}) {
    EXPECT_TRUE(fails_with([&] { parse_json({bytes, 4}, "f.json"); }, {"f.json", "UTF-16"}));
  }
}

std::string visited_members(std::string_view text, std::string_view key) {
  std::string seen;
  for_each_json_member(text, "f", key, [&](const std::string& name, const Json& value) {
    seen += name + "=" + to_json_text(value) + " ";
  });
  return seen;
}

TEST(JsonMembers, AreThoseOfTheRootOrOfOneKey) {
  constexpr std::string_view text = R"({"a":{"m":{"x":1}},"m":{"b":[2],"b":{"c":3}},"n":[4]})";
  EXPECT_EQ(visited_members(text, ""), R"(a={"m":{"x":1}} m={"b":{"c":3}} n=[4] )");
  EXPECT_EQ(visited_members(text, "m"), R"(b=[2] b={"c":3} )");
  for (const char* key : {"n", "x"}) EXPECT_EQ(visited_members(text, key), "");
  for (const char* key : {"", "m"}) EXPECT_EQ(visited_members(R"([{"m":{"a":1}}])", key), "");
}

TEST(JsonMembers, MayBeManyButEachHasALimit) {
  std::string members = "{";
  std::string list = "[";
  for (size_t i = 0; i < max_held_json_values; ++i) {
    members += R"("a":[0],)";
    list += "0,";
  }
  EXPECT_TRUE(visited_members(members + R"("z":1})", "").ends_with("a=[0] z=1 "));
  for (const char* key : {"", "a", "other"}) {
    EXPECT_TRUE(fails_with([&] { visited_members("{\"a\":" + list + "0]}", key); }, {"65536"}));
  }
}

}  // namespace
}  // namespace caravan
