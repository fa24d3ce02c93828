#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "formats/dllama/model_file.h"
#include "formats/dllama/tokenizer_file.h"
#include "support/expect_error.h"

namespace caravan::dllama {
namespace {

using HeaderPairs = std::map<uint32_t, uint32_t>;

std::string little_endian(std::initializer_list<uint32_t> words) {
  return {reinterpret_cast<const char*>(words.begin()), words.size() * 4};
}

std::string header_of_pairs(uint32_t magic, const HeaderPairs& pairs) {
  std::string header = little_endian({magic, static_cast<uint32_t>(8 + 8 * pairs.size())});
  for (const auto& [key, value] : pairs) header += little_endian({key, value});
  return header;
}

/// One layer of width 32 with 2 tokens: 160 values in f32, and 7,232 in the weight type.
std::string zero_model(HeaderPairs changes, size_t block_bytes = 18) {
  changes.insert({{1, 0xABCD00}, {2, 32}, {3, 32}, {4, 1}, {5, 2}, {6, 2}, {9, 2}, {10, 64}});
  return header_of_pairs(0x0A00ABCD, changes) + std::string(640 + 226 * block_bytes, '\0');
}

Checkpoint open_bytes(const std::string& model, std::map<std::string, std::string> others = {}) {
  others["dllama_model_x.m"] = model;
  return open_model_file(memory_folder("dir", others), "dllama_model_x.m");
}

std::string tokenizer_of(const std::vector<std::string>& tokens, HeaderPairs changes = {},
                         const std::string& after_header = "") {
  changes.insert({{0, 1}, {1, static_cast<uint32_t>(tokens.size())}, {2, 8}, {3, 0}});
  std::string file = header_of_pairs(0x567124, changes) + after_header;
  for (const std::string& token : tokens) {
    file += little_endian({0, static_cast<uint32_t>(token.size())}) + token;
  }
  return file;
}

Tokenizer tokenizer_from(const std::string& bytes) {
  return read_tokenizer_file(*memory_source("x.t", bytes));
}

TEST(DllamaModel, InfersTheWeightTypeFromTheSize) {
  const std::pair<size_t, WeightType> cases[] = {{128, WeightType::f32},
                                                 {64, WeightType::f16},
                                                 {18, WeightType::q4_0},
                                                 {34, WeightType::q8_0}};
  for (const auto& [block_bytes, type] : cases) {
    const Checkpoint model = open_bytes(zero_model({}, block_bytes));
    EXPECT_EQ(model.tensors.at("output.weight").type, type);
    EXPECT_EQ(model.tensors.at("token_embd.weight").type, WeightType::f32);
  }
}

TEST(DllamaModel, RefusesWhatItCannotRunByName) {
  const std::pair<HeaderPairs, std::string_view> cases[] = {
      {{{1, 0xABCD01}, {7, 8}, {8, 2}}, "Grok-1"},
      {{{1, 0xABCD02}, {7, 8}, {8, 2}}, "holds Mixtral"},
      {{{1, 0xABCD07}}, "architecture 0xabcd07"},
      {{{22, 1}}, "key 22"},
      {{{13, 4}}, "code 4 for the weight type"},
      {{{20, 4}}, "code 4 for the norm's epsilon"},
      {{{18, 3}}, "code 3 for the kind of rope"},
      {{{14, 8}}, "frequency factor is 0"},
      {{{5, 0}}, "heads is 0"},
      {{{2, 40}, {13, 2}}, "not multiples of 32"}};
  for (const auto& entry : cases) {
    EXPECT_TRUE(fails_with([&] { open_bytes(zero_model(entry.first)); },
                           {"dllama_model_x.m", entry.second}));
  }
  EXPECT_TRUE(fails_with([] { open_bytes(zero_model({{13, 2}}) + "x"); }, {"too long"}));
}

TEST(DllamaFiles, AreIncompleteWhereverTheyAreCut) {
  const std::string model = zero_model({});
  for (size_t size = 4; size < model.size(); size += size < 100 ? 1 : 97) {
    EXPECT_TRUE(fails_with([&] { open_bytes(model.substr(0, size)); }, {"x.m is incomplete"}));
  }
  const std::string tokenizer =
      tokenizer_of({"<s>", "a"}, {{7, 2}, {9, 1}}, "hi" + little_endian({0}));
  for (size_t size = 0; size < tokenizer.size(); ++size) {
    EXPECT_TRUE(
        fails_with([&] { tokenizer_from(tokenizer.substr(0, size)); }, {"x.t is incomplete"}));
  }
}

TEST(DllamaFiles, GiveOnlyErrorsWhenDamaged) {
  std::mt19937 random(1);
  const std::string model = zero_model({{11, 1}, {12, 500}, {13, 2}, {14, 1}, {19, 16}, {20, 5}});
  const std::string tokenizer = tokenizer_of(
      {"<s>", "a", "b", "ab"}, {{4, 0}, {7, 2}, {8, 1}, {9, 1}}, "hi!" + little_endian({0}));
  int refusals = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = trial % 2 == 0 ? model : tokenizer;
    bytes[random() % std::min<size_t>(bytes.size(), 120)] = static_cast<char>(random());
    try {
      if (trial % 2 == 0) {
        for (const auto& [name, tensor] : open_bytes(bytes).tensors) tensor.values();
      } else {
        tokenizer_from(bytes).encode("abba");
      }
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::bad_input) << error.what();
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 1000);
}

TEST(DllamaModel, FindsItsOwnTokenizerAmongOthers) {
  const auto second_token = [](const std::map<std::string, std::string>& files) {
    return open_bytes(zero_model({}), files).read_tokenizer().spelling(1);
  };
  const std::string a = tokenizer_of({"<s>", "a"});
  const std::string b = tokenizer_of({"<s>", "b"});
  const std::string large = tokenizer_of({"<s>", "c", "d"});
  EXPECT_FALSE(open_bytes(zero_model({}), {{"notes.bin", "text"}}).read_tokenizer);
  EXPECT_EQ(second_token({{"tokenizer.bin", a}}), "a");
  EXPECT_EQ(second_token({{"a.t", a}, {"dllama_tokenizer_x.t", b}}), "b");
  EXPECT_EQ(second_token({{"a.t", large}, {"b.t", b}}), "b");
  EXPECT_TRUE(fails_with(
      [&] {
        second_token({{"a.t", a}, {"b.t", b}});
      },
      {"more than one", "a.t", "b.t", "--tokenizer"}));
  EXPECT_TRUE(fails_with([&] { second_token({{"a.t", large}}); }, {"has 2 tokens", "a.t has 3"}));
}

TEST(DllamaTokenizer, ReadsTheTemplateTheStopAndAllEndsInTheWrittenOrder) {
  const TokenizerSettings settings =
      tokenizer_from(tokenizer_of({"<s>", "a", "<e>", "<f>", "<g>"},
                                  {{4, 2}, {6, 3}, {7, 5}, {8, 4}, {9, 1}, {10, 0}},
                                  "jinjastop" + little_endian({4})))
          .settings();
  EXPECT_EQ(settings.chat_template, "jinja");
  EXPECT_EQ(settings.chat_stops, std::vector<std::string>{"stop"});
  EXPECT_EQ(std::set(settings.end_tokens.begin(), settings.end_tokens.end()),
            (std::set<TokenId>{2, 3, 4}));
  EXPECT_FALSE(settings.add_bos);
}

TEST(DllamaTokenizer, AddsBosUnlessToldOtherwise) {
  EXPECT_EQ(tokenizer_from(tokenizer_of({"<s>", "a", "b", "ab"})).encode("abb<s>"),
            (std::vector<TokenId>{0, 3, 2, 0}));
}

}  // namespace
}  // namespace caravan::dllama
