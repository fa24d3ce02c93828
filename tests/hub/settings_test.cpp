#include "hub/settings.h"

#include <gtest/gtest.h>

#include <map>

#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

HubSettings settings_from(std::map<std::string, std::string> variables) {
  variables.emplace("HOME", "/nowhere");
  return read_hub_settings([&](const char* name) { return variables[name].c_str(); });
}

TEST(HubSettings, EachCacheVariableOutranksTheOnesBefore) {
  std::map<std::string, std::string> variables;
  EXPECT_EQ(settings_from(variables).cache, "/nowhere/.cache/huggingface/hub");
  variables["XDG_CACHE_HOME"] = "/x";
  EXPECT_EQ(settings_from(variables).cache, "/x/huggingface/hub");
  variables["CARAVAN_CACHE"] = "/c";
  EXPECT_EQ(settings_from(variables).cache, "/c/hub");
  variables["HF_HOME"] = "~/h";
  EXPECT_EQ(settings_from(variables).cache, "/nowhere/h/hub");
  variables["HF_HUB_CACHE"] = "/m";
  EXPECT_EQ(settings_from(variables).cache, "/m");
}

TEST(HubSettings, TheTokenComesFromTheVariableOrElseTheFile) {
  const ScratchFolder home;
  EXPECT_EQ(settings_from({{"HF_HOME", home.path()}}).token, "");
  const std::string file = home.write("huggingface/token", "\xEF\xBB\xBFhf_file\r\n");
  EXPECT_EQ(settings_from({{"XDG_CACHE_HOME", home.path()}, {"CARAVAN_CACHE", "/c"}}).token,
            "hf_file");
  EXPECT_EQ(settings_from({{"HF_TOKEN_PATH", file}, {"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"}}).token,
            "");
  EXPECT_EQ(settings_from({{"HF_TOKEN_PATH", file}}).token, "hf_file");
  EXPECT_EQ(settings_from({{"HF_TOKEN_PATH", file}, {"HF_TOKEN", " hf_set\n"}}).token, "hf_set");
}

TEST(HubSettings, ReadsTheEndpointTheTimeoutAndOfflineMode) {
  EXPECT_EQ(settings_from({}).endpoint, "https://huggingface.co");
  EXPECT_EQ(settings_from({{"HF_ENDPOINT", "http://a/b/"}}).endpoint, "http://a/b");
  EXPECT_EQ(settings_from({{"HF_HUB_DOWNLOAD_TIMEOUT", "2.5"}}).timeout.count(), 2.5);
  EXPECT_TRUE(settings_from({{"HF_HUB_OFFLINE", "True"}}).offline);
  EXPECT_TRUE(settings_from({{"TRANSFORMERS_OFFLINE", "1"}}).offline);
  EXPECT_FALSE(settings_from({{"HF_HUB_OFFLINE", "0"}}).offline);
}

TEST(HubSettings, ABadValueIsRefusedByItsName) {
  const std::map<std::string, std::string> bad{
      {"HF_ENDPOINT", "ftp://a"}, {"HF_HUB_DOWNLOAD_TIMEOUT", "nan"}, {"HF_TOKEN", "a\r\nHost: b"}};
  for (const auto& variable : bad) {
    EXPECT_TRUE(fails_with([&] { settings_from({variable}); }, {variable.first}));
  }
}

}  // namespace
}  // namespace caravan
