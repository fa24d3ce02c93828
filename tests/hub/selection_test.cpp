#include "hub/selection.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "support/expect_error.h"

namespace caravan {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;
using Paths = std::vector<std::string>;
using Wanted = PullOptions::Wanted;

Selection select_from(const Paths& paths, const std::string& tag = {},
                      Wanted wanted = Wanted::everything) {
  Listing listing;
  for (const std::string& path : paths) listing.push_back({.path = path});
  return select_files(listing, {"a/b", tag}, wanted);
}

Paths paths_of(const Selection& selection) {
  Paths paths;
  for (const RepositoryFile& file : selection.files) paths.push_back(file.path);
  return paths;
}

TEST(Selection, TakesOneCopyOfTheWeightsAndOfTheTokenizer) {
  const Paths paths{"README.md",         "config.json",     "consolidated.safetensors",
                    "m-Q4_K_M.gguf",     "merges.txt",      "model.safetensors",
                    "onnx/config.json",  "onnx/model.onnx", "original/tokenizer.model",
                    "pytorch_model.bin", "tokenizer.json",  "chat_template.jinja"};
  EXPECT_THAT(
      paths_of(select_from(paths)),
      ElementsAre("config.json", "tokenizer.json", "chat_template.jinja", "model.safetensors"));
  EXPECT_EQ(select_from(paths).entry, "");
  EXPECT_THAT(paths_of(select_from(paths, "", Wanted::description)),
              ElementsAre("config.json", "tokenizer.json", "chat_template.jinja"));
}

TEST(Selection, TakesOlderTokenizersAndFreelyNamedWeights) {
  const Paths paths{"config.json", "quantize_config.json", "vocab.json",
                    "merges.txt",  "tokenizer.model",      "gptq_model-4bit.safetensors"};
  EXPECT_EQ(paths_of(select_from(paths)), paths);
}

TEST(Selection, TakesAllThatATokenizerIsReadFrom) {
  const Paths paths{"tiktoken.model", "additional_chat_templates/tool_use.jinja"};
  EXPECT_EQ(paths_of(select_from(paths, "", Wanted::description)), paths);
}

TEST(Selection, LeavesShardsToTheIndex) {
  const std::string index = "model.safetensors.index.json";
  const Selection selection = select_from({"config.json", index, "model-1.safetensors"});
  EXPECT_THAT(paths_of(selection), ElementsAre("config.json", index));
  EXPECT_EQ(selection.shard_index, index);
}

TEST(Selection, TakesMlcFoldersAndDistributedLlamaPairs) {
  EXPECT_THAT(paths_of(select_from({"mlc-chat-config.json", "ndarray-cache-b16.json", "logs.txt",
                                    "ndarray-cache.json", "params_shard_0.bin", "other.bin"})),
              ElementsAre("mlc-chat-config.json", "ndarray-cache.json", "params_shard_0.bin"));
  const Selection pair = select_from({"README.md", "x.m", "y.t"});
  EXPECT_THAT(paths_of(pair), UnorderedElementsAre("x.m", "y.t"));
  EXPECT_EQ(pair.entry, "x.m");
}

TEST(Selection, PickledWeightsServeOnlyForTheirDescription) {
  const Paths paths{"config.json", "pytorch_model.bin"};
  EXPECT_TRUE(fails_with([&] { select_from(paths); }, {"a/b has no weights", "safetensors"}));
  EXPECT_THAT(paths_of(select_from(paths, "", Wanted::description)), ElementsAre("config.json"));
}

TEST(Selection, ATagIsAWholeWordInAnyCaseAndAnyListingOrder) {
  const Paths tags{"Q4_0", "Q4_0_4_4", "Q4_K", "Q4_K_M", "IQ4_XS", "F16", "BF16", "Q2_K", "Q2_K_L"};
  std::mt19937 random(1);
  for (const char* stem : {"m-", "m.", "m_", "sub/m-", ""}) {
    Paths paths{"mmproj-F16.gguf", "config.json"};
    for (const std::string& tag : tags) paths.push_back(stem + tag + ".gguf");
    for (const std::string& tag : tags) {
      std::ranges::shuffle(paths, random);
      std::string typed = tag;
      for (char& letter : typed) {
        if (random() % 2 == 0) letter = static_cast<char>(std::tolower(letter));
      }
      EXPECT_THAT(paths_of(select_from(paths, typed)), ElementsAre(stem + tag + ".gguf"));
    }
  }
}

TEST(Selection, WithoutATagTakesTheUsualOrTheOnlyGguf) {
  EXPECT_EQ(select_from({"config.json", "m-Q8_0.gguf", "m-q4_k_m.gguf"}).entry, "m-q4_k_m.gguf");
  EXPECT_EQ(select_from({"m.gguf", "mmproj-m.gguf", "mtp-m.gguf", "imatrix.gguf"}).entry, "m.gguf");
  EXPECT_TRUE(fails_with(
      [] {
        select_from({"m-Q8_0.gguf", "m-F16.gguf"});
      },
      {"no GGUF for Q4_K_M", "m-Q8_0.gguf", "m-F16.gguf"}));
}

TEST(Selection, NeverGuessesBetweenTwoMatches) {
  const Paths paths{"1b-Q8_0.gguf", "8b-Q8_0.gguf"};
  EXPECT_TRUE(fails_with([&] { select_from(paths, "Q8_0"); }, {"more than one", "8b-Q8_0.gguf"}));
  EXPECT_EQ(select_from(paths, "8B-q8_0.gguf").entry, "8b-Q8_0.gguf");
  EXPECT_TRUE(fails_with([] { select_from({"model.safetensors"}, "Q8_0"); }, {"no GGUF file"}));
}

TEST(Selection, ASplitGgufNeedsAllItsParts) {
  Paths parts{"Q6_K/m-00001-of-00003.gguf", "Q6_K/m-00002-of-00003.gguf",
              "Q6_K/m-00003-of-00003.gguf"};
  for (const std::string& tag : Paths{"", "q6_k", parts[2]}) {
    EXPECT_EQ(paths_of(select_from(parts, tag)), parts);
    EXPECT_EQ(select_from(parts, tag).entry, parts[0]);
  }
  parts.erase(parts.begin() + 1);
  EXPECT_TRUE(fails_with([&] { select_from(parts); }, {"lacks Q6_K/m-00002-of-00003.gguf"}));
}

}  // namespace
}  // namespace caravan
