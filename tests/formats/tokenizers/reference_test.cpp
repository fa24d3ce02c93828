// Id for id against the tokenizers and sentencepiece packages and llama.cpp.

#include <gtest/gtest.h>

#include "formats/tokenizers/expected_files.h"
#include "support/expect_error.h"
#include "text/vocabulary.h"

namespace caravan {
namespace {

void expect_variants_match(const Json& cases) {
  for (const auto& variant : cases["variants"].items()) {
    const Json& expected = variant.value();
    const Tokenizer tokenizer = read_tokenizer_from(
        {{"tokenizer.json", patched_tokenizer_json(cases["base"], expected["patch"])}});
    for (size_t i = 0; i < cases["texts"].size(); ++i) {
      SCOPED_TRACE(variant.key() + " " + cases["texts"][i].dump());
      const auto ids = expected["ids"][i].get<std::vector<TokenId>>();
      EXPECT_EQ(tokenizer.encode(cases["texts"][i].get<std::string>()), ids);
      EXPECT_EQ(tokenizer.decode(ids), expected["decoded"][i].get<std::string>());
    }
  }
}

TEST(TokenizerJson, MatchesTokenizersOnByteLevelVariants) {
  expect_variants_match(expected_tokenizer_cases("byte_level.json"));
}

TEST(TokenizerJson, MatchesTokenizersOnMetaspaceVariants) {
  expect_variants_match(expected_tokenizer_cases("metaspace.json"));
}

TEST(SentencePieceModel, MatchesSentencePiece) {
  const Json cases = expected_tokenizer_cases("sentencepiece.json");
  for (const auto& model : cases["ids"].items()) {
    const Tokenizer tokenizer =
        read_tokenizer_from({{"tokenizer.model", expected_tokenizer_file(model.key() + ".model")}});
    for (size_t i = 0; i < cases["texts"].size(); ++i) {
      EXPECT_EQ(tokenizer.encode(cases["texts"][i].get<std::string>(), {.add_special = false}),
                model.value()[i].get<std::vector<TokenId>>())
          << model.key() << cases["texts"][i];
    }
  }
}

Vocabulary describe_variant(const Json& cases, const std::string& variant) {
  return describe_vocabulary(read_tokenizer_from(
      {{"tokenizer.json",
        patched_tokenizer_json(cases["base"], cases["variants"][variant]["patch"])}}));
}

TEST(NamedPreTokenizers, MatchLlamaCpp) {
  Vocabulary vocabulary = describe_variant(expected_tokenizer_cases("byte_level.json"), "gpt2");
  vocabulary.add_bos.reset();
  const Json cases = expected_tokenizer_cases("named.json");
  for (const Json& group : cases["groups"]) {
    for (const Json& name : group["names"]) {
      vocabulary.pre_tokenizer = name.get<std::string>();
      EXPECT_EQ(make_tokenizer(vocabulary).encode(cases["text"].get<std::string>()),
                group["ids"].get<std::vector<TokenId>>())
          << name;
    }
  }
}

TEST(DescribeVocabulary, NamesAPreTokenizerOrSaysThatItCannot) {
  const Json cases = expected_tokenizer_cases("byte_level.json");
  EXPECT_EQ(describe_variant(cases, "NFC").pre_tokenizer, "gpt-2");
  EXPECT_TRUE(describe_variant(cases, "NFC").nfc);
  for (const char* variant : {"digits", "prefix_space", "lowercase"}) {
    EXPECT_TRUE(
        fails_with([&] { describe_variant(cases, variant); }, {"tokenizer.json", "no name"}));
  }
  EXPECT_TRUE(fails_with([&] { describe_variant(cases, "template"); }, {"several tokens"}));
}

TEST(DescribeVocabulary, TurnsMergesIntoScores) {
  const Json cases = expected_tokenizer_cases("metaspace.json");
  EXPECT_EQ(describe_variant(cases, "llama2").add_space_prefix, true);
  EXPECT_EQ(describe_variant(cases, "metaspace_first").add_space_prefix, true);
  EXPECT_TRUE(fails_with([&] { describe_variant(cases, "metaspace_always"); }, {"GGUF"}));

  const Tokenizer gemma = make_tokenizer(describe_variant(cases, "gemma"));
  for (size_t i = 0; i < cases["texts"].size(); ++i) {
    EXPECT_EQ(gemma.encode(cases["texts"][i].get<std::string>()),
              cases["variants"]["gemma"]["ids"][i].get<std::vector<TokenId>>());
  }
}

}  // namespace
}  // namespace caravan
