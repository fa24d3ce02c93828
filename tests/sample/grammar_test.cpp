#include <fmt/core.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <random>

#include "base/utf8.h"
#include "os/files.h"
#include "sample/grammar/matcher.h"
#include "sample/letter_tokens.h"
#include "sample/sampler.h"
#include "support/expect_error.h"
#include "support/shared_data.h"

namespace caravan {
namespace {

using Texts = std::vector<std::string>;

void expect_language(const Grammar& grammar, const Texts& inside, const Texts& outside) {
  for (const std::string& text : inside) EXPECT_TRUE(grammar.matches(text)) << text;
  for (const std::string& text : outside) EXPECT_FALSE(grammar.matches(text)) << text;
}

Grammar schema_grammar(const std::string& text) { return Grammar::json_schema(Json::parse(text)); }

std::string times(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

TEST(Gbnf, ReadsTheWholeNotation) {
  const Grammar grammar = Grammar::gbnf(
      "\xEF\xBB\xBF# A list.\r\nroot ::= item (\",\" item){1,2} tail? # why\r\n"
      "item ::=\r\n  [a-c\\x41]+ |\r\n  \"\\u00e9\" [^a-z\\]]\r\ntail ::= | \"!\" . \"\\n\"*");
  expect_language(grammar, {"a,A", "abc,é世,b", "a,b!😀\n\n"},
                  {"a", "a,b,c,a", "a,éx", "a,é]", "a,b!\xFF", "a,b!\xED\xA0\x80", "a,b!\xC0\x80"});
}

TEST(Gbnf, RefusesWhatItCannotFollow) {
  const auto refused = [](const std::string& text, std::string_view phrase) {
    return fails_with([&] { Grammar::gbnf(text); }, {phrase});
  };
  EXPECT_TRUE(refused("", "\"root\""));
  EXPECT_TRUE(refused({'#', 0, '\n', 0}, "UTF-16"));
  EXPECT_TRUE(refused("root ::= x", "\"x\""));
  EXPECT_TRUE(refused("root ::= \"a\"\nb ::= (\"c\"", "line 2"));
  EXPECT_TRUE(refused("root ::= \"a", "left open"));
  EXPECT_TRUE(
      refused("root ::= sum\nsum ::= \" \"* sum \"+\" | \"1\"", "\"sum\" can begin with itself"));
  EXPECT_TRUE(refused(R"(root ::= "\uD83D\uDE00")", "surrogate"));
  EXPECT_TRUE(refused("root ::= <a\nb ::= \">\"", "lacks its >"));
  EXPECT_TRUE(refused("root ::= \"a\" root", "no text matches"));
  EXPECT_TRUE(refused("root ::= " + times("(", 100000), "100 deep"));
  EXPECT_TRUE(refused("root ::= \"a\"{99999999999}", "at most 100000"));
  EXPECT_TRUE(refused("root ::= " + times("\"a\"{0,100000} ", 6), "1000000 states"));
}

TEST(Gbnf, AmbiguityDepthAndEmptyLoopsAreHarmless) {
  const Grammar sums =
      Grammar::gbnf(R"x(root ::= t "+" root | t "-" root | t  t ::= "(" root ")" | "1")x");
  expect_language(sums, {times("(", 3000) + "1+1" + times(")", 3000)},
                  {times("(", 50) + "1" + times(")", 49)});
  expect_language(Grammar::gbnf(R"(root ::= (("a"?)*)+ e e "b"  e ::= )"), {"b", "aaab"}, {"a"});
  std::string chain = "root ::= r0\nr20000 ::= \"a\"\n";
  for (int i = 0; i < 20000; ++i) chain += fmt::format("r{0} ::= r{1} | r{1}\n", i, i + 1);
  expect_language(Grammar::gbnf(chain), {"a"}, {""});
}

TEST(Gbnf, ASetTakesJustItsCharacters) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const uint32_t low = random() % (64 << round % 15);
    const uint32_t high = std::min<uint32_t>(low + random() % (64 << random() % 15),
                                             0xD7FF + (low > 0xD7FF ? 0x102800 : 0));
    if (low >= 0xD800 && low <= 0xDFFF) continue;
    const Grammar grammar = Grammar::gbnf(fmt::format("root ::= [\\U{:08x}-\\U{:08x}]", low, high));
    for (const uint32_t code :
         {low - 1, low, low + 64, (low + high) / 2, high - 64, high, high + 1}) {
      if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) continue;
      std::string text;
      append_utf8(text, code);
      EXPECT_EQ(grammar.matches(text), low <= code && code <= high)
          << low << " " << high << " " << code;
    }
  }
}

TEST(RegexGrammar, MatchesWholeTexts) {
  expect_language(Grammar::regex(R"(^(?:\d{2,3}|[^\W\d]+?)(?<x>\.é|)$)"), {"12", "123.é", "a_b"},
                  {"1", "1234", "a1", ""});
  expect_language(Grammar::regex(R"((a|b*){2}c{2,}x{|\uD83D\uDE00[+-])"),
                  {"ccx{", "abbcccx{", "😀-"}, {"aaaccx{", "cx{"});
  for (const auto& refusal : std::vector<Texts>{{"(?=a)", "lookahead"},
                                                {"(a)\\1", "backreference"},
                                                {"\\bx", "boundary"},
                                                {"\\p{L}", "\\p"},
                                                {"(?i)a", "flags"},
                                                {"a**", "repeats nothing"},
                                                {"[z-a]", "range"},
                                                {"a)", "closes"},
                                                {"a{1, 2}", "no spaces"},
                                                {"[^]]+", "needs a \\"},
                                                {"\\012", "octal"},
                                                {"a^b", "no text"},
                                                {"((a{999}){999}){999}", "too complex"}}) {
    EXPECT_TRUE(fails_with([&] { Grammar::regex(refusal[0]); }, {refusal[1]}));
  }
}

TEST(Grammar, PartsCompose) {
  const Grammar call =
      Grammar::sequence({Grammar::literal("<c>"), Grammar::json_object(), Grammar::white_space()});
  const Grammar whole = Grammar::sequence(
      {Grammar::text_until("aab"),
       Grammar::any_of({call.repeated(1, 2), Grammar::choices(Texts{"no", "none"})})});
  expect_language(whole, {"aaab<c>{}", "x aab<c>{\"a\": [1]}\n<c>{}", "aabnone"},
                  {"aab", "aab aabno", "aab<c>[]", "aab<c>{}<c>{}<c>{}", "aabnon"});
  expect_language(Grammar::text_without("ab"), {"", "ba", "aa"}, {"aab", "abx"});
}

TEST(GrammarMatcher, SpecialTokensServeOnlyWhereTheyAreNamed) {
  const auto index = letter_tokens();
  GrammarMatcher matcher(Grammar::sequence({Grammar::text_until("</think>"), Grammar::regex(".+")}),
                         index);
  matcher.accept('<');
  EXPECT_TRUE(matcher.allowed().contains(letter_marker));
  matcher.accept(letter_marker);
  EXPECT_FALSE(matcher.allowed().contains(letter_marker));
  EXPECT_FALSE(matcher.allowed().contains(letter_end));
  matcher.accept(0xC3);
  EXPECT_FALSE(matcher.allowed().contains('a'));
  matcher.accept(0xA9);
  EXPECT_TRUE(matcher.allowed().contains(letter_end));
  EXPECT_TRUE(
      GrammarMatcher(Grammar::gbnf("root ::= </think>"), index).allowed().contains(letter_marker));
}

TEST(GrammarMatcher, AllowsJustTheTokensThatContinueAChoice) {
  const Texts choices{"abab", "abba", "ba", "bab", "aaa"};
  const auto index = letter_tokens({"aa", "ab", "ba", "bb", "aba", "abb", "bab", "abab", "ababa"});
  for (const std::string so_far : {"", "a", "ab", "ba", "abab"}) {
    GrammarMatcher matcher(Grammar::choices(choices), index);
    for (const char letter : so_far) matcher.accept(letter);
    for (TokenId token = 0; token < index->size(); ++token) {
      const bool fits = std::ranges::any_of(choices, [&](const std::string& choice) {
        return token == letter_end ? choice == so_far
                                   : choice.starts_with(so_far + std::string(index->text(token)));
      });
      EXPECT_EQ(matcher.allowed().contains(token), fits) << so_far << " " << token;
    }
  }
}

TEST(GrammarMatcher, TheSamplerCutsAmongTheAllowedAndEndsAFinishedAnswer) {
  std::vector<float> row(300, 50);
  row['x'] = 1;
  row['y'] = 2;
  Sampler sampler({.top_k = 1, .banned = {letter_end}, .grammar = Grammar::regex("[xy]")},
                  row.size(), {}, 8, letter_tokens());
  EXPECT_EQ(sampler.sample(row, 0), TokenId{'y'});
  sampler.accept('y');
  EXPECT_EQ(sampler.sample(row, 1), letter_end);
}

TEST(JsonSchema, StringsCountCharactersHoweverTheyAreWritten) {
  expect_language(schema_grammar(R"({"type": "string", "minLength": 2, "maxLength": 2})"),
                  {R"("\n\ud83d\ude00")", R"("é世")"},
                  {R"("\n")", R"("\ud83d\ude00")", R"("a\ud83d")", "\"a\n\""});
  expect_language(schema_grammar(R"({"type": "string", "pattern": "^a.|\"$", "maxLength": 3})"),
                  {R"("a\\x")", R"("xy\"")"}, {R"("a")", R"("abcd")", R"("x"")", R"("a\n")"});
  expect_language(schema_grammar(R"({"format": "date-time"})"),
                  {R"("2024-02-29T23:59:59.5+01:00")", R"("2000-02-29T00:00:00Z")"},
                  {R"("2023-02-29T00:00:00Z")", R"("1900-02-29T00:00:00Z")",
                   R"("2024-04-31T00:00:00Z")", R"("2024-01-01T24:00:00Z")"});
}

TEST(JsonSchema, OtherPropertiesNeverTakeAListedName) {
  expect_language(
      schema_grammar(R"({"properties": {"a": {"type": "null"}}, "additionalProperties": true})"),
      {R"({"a": null, "ab": 1, "": 2})", "{\n  \"b\": 1\n}"},
      {R"({"a": 1})", R"({"a": null, "a": 1})", R"({"\u0061": 1})", R"({"b": 1,})", "{  }"});
  expect_language(schema_grammar(R"({"properties": {"a": {}}})"), {"{}"}, {R"({"b": 1})"});
}

TEST(JsonSchema, NumberBoundsAreExact) {
  std::mt19937 random(3);
  for (int round = 0; round < 24; ++round) {
    const int low = static_cast<int>(random() % 240) - 160;
    const int high = low + 16 + static_cast<int>(random() % 120);
    const bool whole = round % 2 == 0;
    const Grammar grammar =
        schema_grammar(fmt::format(R"({{"exclusiveMinimum": {}, "maximum": {}{}}})", low / 8.0,
                                   high / 8.0, whole ? R"(, "multipleOf": 2)" : ""));
    for (int eighths = low - 20; eighths < high + 20; ++eighths) {
      const bool valid = low < eighths && eighths <= high && (!whole || eighths % 16 == 0);
      const std::string text =
          fmt::format(fmt::runtime(round % 4 < 2 ? "{}" : "{:.4f}"), eighths / 8.0);
      EXPECT_EQ(grammar.matches(text), valid) << low << " " << high << " " << text;
    }
  }
}

TEST(JsonSchema, AlternativesAndRecursionWork) {
  const Grammar tree = schema_grammar(R"({"type": "object", "required": ["k"], "oneOf": [
      {"properties": {"k": {"const": "leaf"}}, "additionalProperties": false},
      {"properties": {"k": {"const": "node"}, "of": {"type": "array", "items": {"$ref": "#"}}},
       "additionalProperties": false}]})");
  expect_language(tree, {R"({"k": "node", "of": [{"k": "leaf"}, {"k": "node"}]})"},
                  {R"({"k": "leaf", "of": []})", R"({"k": "node", "of": [{}]})"});
}

// A look at every pair of these would pass the limit on work.
TEST(JsonSchema, LongListsOfTaggedAlternativesCompile) {
  Json values = Json::array();
  Json objects = Json::array();
  for (int i = 0; i < 1500; ++i) {
    values.push_back({{"const", fmt::format("v{}", i)}});
    objects.push_back(
        {{"required", {"all", "k"}}, {"properties", {{"all", {{"const", 0}}}, {"k", values[i]}}}});
  }
  expect_language(Grammar::json_schema({{"oneOf", values}}), {R"("v1499")"}, {R"("v1500")"});
  expect_language(Grammar::json_schema({{"type", "object"}, {"oneOf", objects}}),
                  {R"({"all": 0, "k": "v7"})"}, {R"({"all": 0, "k": "v"})"});
}

TEST(JsonSchema, AlternativesWithOneTagOrNoneStillExcludeEachOther) {
  expect_language(schema_grammar(R"({"oneOf": [{"const": 1}, {"const": "1"}, {"const": 1.0},
      {"const": 2}, {"type": "integer", "minimum": 2}, {"const": 3}, {"const": 0}]})"),
                  {R"("1")", "0", "4"}, {"1", "2", "3"});
  // What is no object satisfies both.
  expect_language(schema_grammar(R"({"oneOf": [
      {"required": ["k"], "properties": {"k": {"const": 1}}},
      {"required": ["k"], "properties": {"k": {"const": 2}}}]})"),
                  {R"({"k": 2})"}, {"null", "1"});
}

TEST(JsonSchema, ReferencesAreUrisThatHoldPointers) {
  const auto referring = [](const std::string& reference) {
    Json schema = Json::parse(R"({"$id": "urn:a#", "$defs": {"a/b": {"const": 1},
        "~1": {"const": 2}, "5%zz": {"const": 3}, "list": {"anyOf": [{"const": 4}]},
        "odd": {"properties": {"$id": {"const": 5}}}}})");
    schema["$ref"] = reference;
    return Grammar::json_schema(schema);
  };
  expect_language(referring("#/%24defs%2Fa%7E1b"), {"1"}, {"2"});
  expect_language(referring("urn:a#/$defs/~01"), {"2"}, {"1"});
  expect_language(referring("#/$defs/5%zz"), {"3"}, {"1"});
  expect_language(referring("#/$defs/list/anyOf/0"), {"4"}, {"1"});
  expect_language(referring("#/$defs/odd/properties/$id"), {"5"}, {"1"});
  EXPECT_TRUE(fails_with([&] { referring("#/$defs/list/anyOf/0x"); }, {"nothing at"}));
}

TEST(JsonSchema, WhatCannotBeEnforcedIsRefusedByName) {
  for (const auto& refusal :
       std::vector<Texts>{{R"({"items": {"uniqueItems": true}})", "\"uniqueItems\" at #/items"},
                          {R"({"minlength": 1})", "minlength"},
                          {R"({"format": "colour"})", "format: colour"},
                          {R"({"multipleOf": 0.1})", "multipleOf"},
                          {R"({"not": {"propertyNames": false}})", "propertyNames"},
                          {R"({"$ref": "other.json"})", "$ref"},
                          {R"({"$ref": "#/$defs/lost"})", "nothing at"},
                          {R"({"anyOf": [{"$ref": "#"}]})", "back to itself"},
                          {R"({"pattern": "("})", "\"pattern\""},
                          {R"({"required": "a"})", "list of names"},
                          {R"({"type": "array", "minItems": 1e9})", "too complex"},
                          {R"({"type": "integer", "minimum": 1.2, "maximum": 1.8})", "no value"},
                          {"[]", "must be an object"}}) {
    EXPECT_TRUE(fails_with([&] { schema_grammar(refusal[0]); }, {refusal[1]}));
  }
}

// tests/cli/test_structured_output.py checks the other way round, with random answers.
TEST(JsonSchema, NoInvalidInstanceOfTheOfficialSuiteIsAccepted) {
  if (!std::filesystem::exists(shared_data_path("json-schema"))) GTEST_SKIP() << "no shared data";
  const auto folder = open_folder(shared_data_path("json-schema"));
  int schemas = 0;
  int accepted = 0;
  int valid = 0;
  int valid_matched = 0;
  for (const std::string& file : folder->list()) {
    if (!file.ends_with(".json")) continue;
    for (const Json& group : read_json(*folder->open(file), mebibytes(1))) {
      ++schemas;
      std::optional<Grammar> grammar;
      if (fails_with([&] { grammar = Grammar::json_schema(group["schema"]); }, {})) continue;
      ++accepted;
      for (const Json& test : group["tests"]) {
        const bool matches = grammar->matches(test["data"].dump());
        EXPECT_TRUE(test["valid"] == true || !matches) << group["schema"] << " " << test["data"];
        valid += test["valid"] == true ? 1 : 0;
        valid_matched += matches ? 1 : 0;
      }
    }
  }
  fmt::print("{} of {} schemas; {} of their {} valid instances\n", accepted, schemas, valid_matched,
             valid);
  EXPECT_GT(accepted, schemas * 3 / 5);
  EXPECT_GT(valid_matched, valid * 4 / 5);
}

}  // namespace
}  // namespace caravan
