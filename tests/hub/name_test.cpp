#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "hub/hub.h"

namespace caravan {
namespace {

TEST(HubName, ReadsNamesAndTags) {
  EXPECT_EQ(parse_hub_name("Qwen/Qwen2.5-0.5B"), (HubName{"Qwen/Qwen2.5-0.5B", ""}));
  EXPECT_EQ(parse_hub_name("a/b:q4_K_m"), (HubName{"a/b", "q4_K_m"}));
  EXPECT_EQ(parse_hub_name("a/b:Q8_0/c.gguf"), (HubName{"a/b", "Q8_0/c.gguf"}));
}

TEST(HubName, ReadsWhatPeoplePaste) {
  for (const char* text :
       {"hf.co/a/b", "HF://a/b", "huggingface.co/a/b/", "https://www.huggingface.co/a/b#usage",
        "https://huggingface.co/a/b/tree/main", "http://hf.co/a/b/blob/main/config.json"}) {
    EXPECT_EQ(parse_hub_name(text), (HubName{"a/b", ""})) << text;
  }
  EXPECT_EQ(parse_hub_name("hf.co/a/b:Q8_0"), (HubName{"a/b", "Q8_0"}));
  EXPECT_EQ(parse_hub_name("hf.co/a/b.gguf"), (HubName{"a/b.gguf", ""}));
  EXPECT_EQ(parse_hub_name("https://huggingface.co/a/b/tree/v2/Q8_0"),
            (HubName{"a/b", "Q8_0", "v2"}));
  EXPECT_EQ(parse_hub_name("https://huggingface.co/a/b/resolve/main/c/d.gguf?download=true"),
            (HubName{"a/b", "c/d.gguf"}));
}

TEST(HubName, ReadsRevisionsAndEscapesAsHuggingfaceHubDoes) {
  const std::pair<const char*, HubName> cases[] = {
      {"a/b@v1.0", {"a/b", "", "v1.0"}},
      {"a/b@refs/pr/7:Q8_0", {"a/b", "Q8_0", "refs/pr/7"}},
      {"hf://models/a/b@v1.0/config.json", {"a/b", "", "v1.0"}},
      {"hf://a/b/c/d.gguf", {"a/b", "c/d.gguf"}},
      {"hf://a/b@refs/pr/7/Q8_0", {"a/b", "Q8_0", "refs/pr/7"}},
      {"https://huggingface.co/a/b/tree/refs%2Fpr%2F7", {"a/b", "", "refs/pr/7"}},
      {"hf.co/a/b/blob/main/c%20%C3%A9%2B100%.gguf", {"a/b", "c é+100%.gguf"}},
      {"https://huggingface.co/a/b.git", {"a/b", ""}},
  };
  for (const auto& [text, name] : cases) EXPECT_EQ(parse_hub_name(text), name) << text;
  for (const char* text : {"a/b@", "a/b@c/d", "a/b@refs/pr/", "hf://datasets/a/b",
                           "hf.co/a/b/tree/c%2F..%2F..", "hf.co/a/b/tree/%2Fc", "a/b@c%00"}) {
    EXPECT_EQ(parse_hub_name(text), std::nullopt) << text;
  }
}

TEST(HubName, LeavesPathsAndOtherSitesAlone) {
  for (const char* text :
       {"", "gpt2", "/a/b", "./a", "../a", "~/a", "a/", "a/b/", "a/b/c", "a/..", "a b/c", "a--b/c",
        "a/b:", "models/tiny.GGUF", "models/config.json", "C:\\a/b", "https://example.com/a",
        "hf.co/datasets/a/b", "hf.co/a/b/tree/.."}) {
    EXPECT_EQ(parse_hub_name(text), std::nullopt) << text;
  }
}

TEST(HubName, WhatIsAcceptedIsSafeInAPath) {
  constexpr std::array pieces{"a", "b", "/", "/", ".", "-", ":", "hf.co/", "/tree/", "\n", "%"};
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 20000; ++i) {
    std::string text;
    for (size_t n = random() % 9; n > 0; --n) text += pieces[random() % pieces.size()];
    const std::optional<HubName> name = parse_hub_name(text);
    if (!name) continue;
    ++accepted;
    const std::string path = name->repository + "/" + name->revision;
    EXPECT_EQ(std::ranges::count(path, '/'), 2) << text;
    for (const char* bad : {"..", "/.", "//", "\n", "%", ":"}) {
      EXPECT_EQ(path.find(bad), std::string::npos) << text;
    }
  }
  EXPECT_GT(accepted, 50);
}

}  // namespace
}  // namespace caravan
