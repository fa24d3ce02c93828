#include "formats/tokenizers/read_tokenizer.h"

#include <gmock/gmock.h>

#include <random>

#include "base/utf8.h"
#include "formats/tokenizers/expected_files.h"
#include "formats/tokenizers/size_limits.h"
#include "support/expect_error.h"
#include "support/spelled_tokens.h"

namespace caravan {
namespace {

// One vocabulary in three formats: a, b, a space, "ab" and " ab".
constexpr auto tiny_vocab_json = R"({"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4})";
constexpr auto tiny_merges_txt = "#version: 0.2\r\na b\r\nĠ ab\r\n";
constexpr auto tiny_ranks = "YQ== 0\r\nYg== 1\r\nIA== 2\r\nYWI= 3\r\nIGFi 4\r\n";

std::string tiny_tokenizer_json(const char* patch = "{}") {
  Json base = Json::parse(R"({
    "added_tokens": [{"id": 5, "content": "<s>", "special": true, "normalized": true}],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
    "decoder": {"type": "ByteLevel"},
    "model": {"merges": ["a b", ["Ġ", "ab"]]}})");
  base["model"]["vocab"] = Json::parse(tiny_vocab_json);
  return patched_tokenizer_json(base, Json::parse(patch));
}

Tokenizer tiny_tokenizer_with(std::map<std::string, std::string> files) {
  files.emplace("tokenizer.json", tiny_tokenizer_json());
  return read_tokenizer_from(files);
}

std::string saved_as_utf16(std::string_view text) {
  std::string bytes = "\xFF\xFE";
  for (; !text.empty(); text.remove_prefix(first_character(text).length)) {
    const char32_t code = first_character(text).code;
    bytes += {static_cast<char>(code), static_cast<char>(code >> 8)};
  }
  return bytes;
}

TEST(ReadTokenizer, RecognisesAFileByContentHoweverItWasSaved) {
  for (const std::string& text :
       {tiny_tokenizer_json(), std::string(tiny_ranks), std::string(tiny_merges_txt)}) {
    for (const std::string& saved : {text, "\xEF\xBB\xBF" + text, saved_as_utf16(text)}) {
      const auto folder =
          memory_folder("model", {{"x.bin", saved}, {"vocab.json", tiny_vocab_json}});
      EXPECT_THAT(read_tokenizer_file(*folder, "x.bin").value().encode("ab ab b"),
                  testing::ElementsAre(3, 4, 2, 1));
    }
  }
}

TEST(ReadTokenizer, TakesMergesWithAnyLineEnds) {
  for (const char* merges : {"#version: 0.2\ra b\rĠ ab", "#version: 0.2 \na b \n  \nĠ ab\t\r\n"}) {
    const Tokenizer tokenizer =
        read_tokenizer_from({{"vocab.json", tiny_vocab_json}, {"merges.txt", merges}});
    EXPECT_THAT(tokenizer.encode("ab ab"), testing::ElementsAre(3, 4));
  }
}

TEST(ReadTokenizer, NoticesThatMostMergesAreMissing) {
  Json vocabulary = Json::parse(tiny_vocab_json);
  for (int id = 5; id < 300; ++id) vocabulary[std::to_string(id)] = id;
  for (const char* merges : {"", tiny_merges_txt}) {
    EXPECT_TRUE(fails_with(
        [&] {
          read_tokenizer_from({{"vocab.json", vocabulary.dump()}, {"merges.txt", merges}});
        },
        {"merges.txt is incomplete", "300 tokens"}));
  }
}

TEST(ReadTokenizer, StopsAtTheLimitsAndNamesTheLineOfASlip) {
  const auto fails = [](const std::string& text, std::string_view phrase) {
    return fails_with([&] { read_tokenizer_from({{"tokenizer.json", text}}); }, {phrase});
  };
  EXPECT_TRUE(fails("{\n\"model\": {},\n}", "line 3"));
  EXPECT_TRUE(fails("{\"" + std::string(9 << 20, 'a'), "limit of 8.0 MiB"));

  const std::string source = "merges.txt";
  StringList pairs;
  for (uint32_t i = 0; i < 4'194'304; ++i) add_merge("", source, pairs);
  EXPECT_TRUE(fails_with([&] { add_merge("", source, pairs); }, {"4194304 merges"}));
}

TEST(ReadTokenizer, LeavesOtherFilesAlone) {
  for (const char* content : {"", "GGUF", "two words\n", R"({"model_type": "llama"})",
                              R"({"version": 1, "model": "llama"})", R"({"eos_token_id": 2})"}) {
    const auto folder = memory_folder("model", {{"file", content}});
    EXPECT_FALSE(read_tokenizer_file(*folder, "file")) << content;
    EXPECT_FALSE(has_tokenizer(*folder));
  }
}

TEST(TokenizerConfig, AddsNumberedAndNamedTokens) {
  const Tokenizer tokenizer = tiny_tokenizer_with({{"tokenizer_config.json", R"({
    "added_tokens_decoder": {"8": {"content": "<|eot_id|>", "special": true, "rstrip": true}},
    "add_bos_token": true, "bos_token": {"content": "<s>"}, "eos_token": "</s>",
    "pad_token": "[PAD]"})"}});
  EXPECT_THAT(tokenizer.encode("a<|eot_id|> ab</s>"), testing::ElementsAre(5, 0, 8, 3, 9));
  EXPECT_THAT(tokenizer.settings().end_tokens, testing::ElementsAre(9, 8));
  EXPECT_EQ(tokenizer.size(), 10);
}

TEST(TokenizerConfig, ReadsTheOlderFiles) {
  const Tokenizer tokenizer =
      tiny_tokenizer_with({{"special_tokens_map.json", R"({"eos_token": "<e>"})"},
                           {"added_tokens.json", R"({"<x>": 7, "<e>": 6})"}});
  EXPECT_EQ(tokenizer.settings().eos, 6);
  EXPECT_EQ(spell_encoded(tokenizer, "<x><e>"), "<x> <e>");
  EXPECT_TRUE(tokenizer.is_control(6));
  EXPECT_FALSE(tokenizer.is_control(7));
}

TEST(TokenizerConfig, OverrulesThePostProcessorOnlyForAModelsOwnClass) {  // F28
  const std::string adding = tiny_tokenizer_json(R"({"post_processor": {
    "type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {}}],
    "special_tokens": {"<s>": {"ids": [5]}}}})");
  const auto spelled = [&](const char* config, const char* text) {
    return spell_encoded(
        tiny_tokenizer_with({{"tokenizer.json", adding}, {"tokenizer_config.json", config}}), text);
  };
  EXPECT_EQ(spelled("{}", "a"), "<s> a");
  EXPECT_EQ(spelled("{}", "<s>a"), "<s> a");
  EXPECT_EQ(spelled(R"({"add_bos_token": false, "tokenizer_class": "LlamaTokenizer"})", "a"), "a");
  EXPECT_EQ(
      spelled(R"({"add_bos_token": false, "tokenizer_class": "PreTrainedTokenizerFast"})", "a"),
      "<s> a");
}

TEST(TokenizerConfig, FindsChatTemplatesWhereverTheyAre) {
  const auto templates = [](const std::map<std::string, std::string>& files) {
    const TokenizerSettings settings = tiny_tokenizer_with(files).settings();
    return settings.chat_template + "," + settings.tool_chat_template;
  };
  const std::string named = R"({"chat_template": [{"name": "tool_use", "template": "T"},
    {"name": "default", "template": "D"}, {"name": "rag", "template": "R"}]})";
  EXPECT_EQ(templates({{"tokenizer_config.json", named}}), "D,T");
  EXPECT_EQ(templates({{"tokenizer_config.json", named}, {"chat_template.jinja", "J"}}), "J,");
  EXPECT_EQ(templates({{"chat_template.json", R"({"chat_template": "P"})"}}), "P,");
  EXPECT_EQ(
      templates({{"chat_template.jinja", "J"}, {"additional_chat_templates/tool_use.jinja", "U"}}),
      "J,U");
}

TEST(TokenizerJson, KeepsNormalizedSpecialTokensOutOfLiteralText) {
  const Tokenizer tokenizer = read_tokenizer_from(
      {{"tokenizer.json", tiny_tokenizer_json(R"({"normalizer": {"type": "NFKC"}})")}});
  EXPECT_EQ(spell_encoded(tokenizer, "a＜s＞"), "a <s>");
  EXPECT_EQ(spell_encoded(tokenizer, MarkedText{"<s>a<s>＜s＞b<s>", {{3, 15}}}), "<s> a b <s>");
}

TEST(TokenizerJson, RefusesWhatItCannotFollow) {
  const auto fails = [](const char* patch, std::string_view phrase) {
    return fails_with(
        [&] {
          read_tokenizer_from({{"tokenizer.json", tiny_tokenizer_json(patch)}}).encode("aaaa");
        },
        {"model/tokenizer.json", phrase});
  };
  EXPECT_TRUE(fails(R"({"model": {"type": "WordPiece"}})", "WordPiece"));
  EXPECT_TRUE(fails(R"({"model": {"vocab": [["a", -1.5]]}})", "Unigram"));
  EXPECT_TRUE(fails(R"({"model": {"end_of_word_suffix": "</w>"}})", "end_of_word_suffix"));
  EXPECT_TRUE(fails(R"({"model": {"merges": ["a c"]}})", R"("a" and "c")"));
  EXPECT_TRUE(fails(R"({"model": {"merges": [["a"]]}})", "not two tokens"));
  EXPECT_TRUE(fails(R"({"model": {"vocab": {"a": -1}}})", "not a whole number"));
  EXPECT_TRUE(fails(R"({"model": {"vocab": {"a": 0, "b": 0}}})", "two tokens"));
  EXPECT_TRUE(fails(R"({"model": {"vocab": {"a": 4000000000}}})", "4000000000"));
  EXPECT_TRUE(fails(R"({"normalizer": {"type": "BertNormalizer"}})", "BertNormalizer"));
  EXPECT_TRUE(fails(R"({"pre_tokenizer": {"type": "UnicodeScripts"}})", "UnicodeScripts"));
  EXPECT_TRUE(fails(R"({"decoder": {"type": "CTC"}})", "CTC"));

  const Json growing = {{"type", "Replace"}, {"pattern", {{"String", "a"}}}, {"content", "aaaa"}};
  const Json bomb = {
      {"normalizer", {{"type", "Sequence"}, {"normalizers", Json::array_t(30, growing)}}}};
  EXPECT_TRUE(fails(bomb.dump().c_str(), "times longer"));
}

TEST(ReadTokenizer, NamesAFileThatIsCutOff) {
  const auto fails = [](const std::string& name, const std::string& content) {
    const std::string config = R"({"added_tokens_decoder": {"5": {"content": "<s>"}}})";
    return fails_with(
        [&] {
          read_tokenizer_from({{name, content}, {"tokenizer_config.json", config}});
        },
        {name, "incomplete"});
  };
  EXPECT_TRUE(fails("tokenizer.json", tiny_tokenizer_json().substr(0, 200)));
  EXPECT_TRUE(fails("tokenizer.model", expected_tokenizer_file("like_gemma.model").substr(0, 999)));
  EXPECT_TRUE(fails("tokenizer.model", std::string(tiny_ranks, 16)));
}

TEST(ReadTokenizer, SurvivesRandomDamage) {
  std::mt19937 random(4);
  const std::map<std::string, std::string> originals = {
      {"tokenizer.json", tiny_tokenizer_json()},
      {"tokenizer.model", expected_tokenizer_file("normalizing.model")},
      {"ranks.tiktoken", tiny_ranks}};
  for (const auto& [name, original] : originals) {
    int refusals = 0;
    for (int round = 0; round < 300; ++round) {
      std::string damaged = original;
      for (int i = 0; i <= round % 4; ++i)
        damaged[random() % damaged.size()] = original[random() % original.size()];
      try {
        const Tokenizer tokenizer = read_tokenizer_from({{name, damaged}});
        const std::string text = tokenizer.decode(tokenizer.encode("ab ﬁ\t<s> \xFF the"));
        EXPECT_EQ(repair_utf8(text), text);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr(name));
        ++refusals;
      }
    }
    EXPECT_GT(refusals, 0) << name;
  }
}

}  // namespace
}  // namespace caravan
