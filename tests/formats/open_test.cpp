#include "formats/open.h"

#include <gmock/gmock.h>

#include "formats/hf/safetensors_builder.h"
#include "os/files.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

class OpenModel : public testing::Test {
 protected:
  Checkpoint open(const std::string& file = {}) const {
    return open_checkpoint({memory_folder("m", files), file});
  }

  const std::string weights = SafetensorsBuilder().counting("model.norm.weight", {2}).file();
  const std::string tokenizer =
      R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
      "decoder": {"type": "ByteLevel"},
      "model": {"type": "BPE", "vocab": {"a": 0, "model_type": 1}, "merges": []}})";
  std::map<std::string, std::string> files{
      {"config.json", R"({"model_type": "llama", "eos_token_id": 2})"}};
};

TEST_F(OpenModel, FindsSafetensorsUnderAnyName) {
  files["weights.bin"] = weights;
  files["generation_config.json"] = R"({"eos_token_id": [2, 5]})";
  for (const char* file : {"", "weights.bin"}) {
    const Checkpoint model = open(file);
    EXPECT_EQ(model.format, "safetensors");
    EXPECT_EQ(model.tensors.size(), 1);
    EXPECT_THAT(model.end_tokens, testing::ElementsAre(2, 5));
    EXPECT_FALSE(model.read_tokenizer);
  }
  files.erase("config.json");
  EXPECT_TRUE(fails_with([&] { open(); }, {"config.json is missing from m"}));
}

TEST_F(OpenModel, HoldsBiasesAgainstTheConfig) {
  SafetensorsBuilder stored;
  files["model.safetensors"] = stored.counting("layers.0.self_attn.q_proj.weight", {1, 1}).file();
  files["config.json"] = R"({"model_type": "qwen2"})";
  EXPECT_TRUE(fails_with([&] { open(); }, {"lacks a bias for blk.0.attn_q"}));
  files["model.safetensors"] = stored.counting("layers.0.self_attn.q_proj.bias", {1}).file();
  EXPECT_EQ(open().tensors.size(), 2);
  files["config.json"] = R"({"model_type": "llama"})";
  EXPECT_TRUE(fails_with([&] { open(); }, {"has a bias for blk.0.attn_q"}));
}

TEST_F(OpenModel, TakesAConfigAloneHoweverItWasSaved) {
  EXPECT_EQ(open().spec.family, "llama");
  files["bom.txt"] = "\xEF\xBB\xBF\r\n" + files["config.json"];
  files["utf16"] = "\xFF\xFE";
  for (const char letter : files["config.json"]) files["utf16"] += {letter, '\0'};
  EXPECT_EQ(open("bom.txt").spec, open().spec);
  EXPECT_EQ(open("utf16").spec, open().spec);
}

TEST_F(OpenModel, TakesATokenizerAlone) {
  files = {{"tokenizer.json", tokenizer}};
  for (const char* file : {"", "tokenizer.json"}) {
    EXPECT_EQ(open(file).spec.family, "");
    EXPECT_EQ(open(file).read_tokenizer().size(), 2);
  }
}

TEST_F(OpenModel, TokenizesForAModelThatItCannotRun) {
  files = {{"config.json", R"({"model_type": "mamba"})"},
           {"model.safetensors", weights},
           {"tokenizer.json", tokenizer}};
  EXPECT_TRUE(fails_with([&] { open(); }, {"mamba"}));
  EXPECT_EQ(open_tokenizer({memory_folder("m", files)}).size(), 2);
}

TEST_F(OpenModel, SaysWhatAWrongFileSeemsToBe) {
  const std::array<std::string, 3> cases[] = {
      {"", "incomplete", "again"},
      {"\n<!DOCTYPE HTML>\n<html>", "HTML page", "Download it again"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer", "git lfs pull"},
      {"Entry not found", "server's error", "Download it again"},
      {"PK\x03\x04....archive/data.pkl", "PyTorch", "safetensors"},
      {"\x80\x02\x8A\x0A.........", "PyTorch", "safetensors"},
      {"tjgg........", "old GGML", "GGUF"},
      {std::string(100, '\0'), "incomplete", "zeros"},
      {"Dear diary, today", "starts with \"Dear diary", "Check the path"},
  };
  for (const auto& wrong : cases) {
    for (const char* name : {"m.gguf", "model.safetensors"}) {
      files[name] = wrong[0];
      EXPECT_TRUE(fails_with([&] { open(name); }, {name, wrong[1], wrong[2]}));
      EXPECT_TRUE(fails_with([&] { open(); }, {name, wrong[1], wrong[2]}));
      files.erase(name);
    }
  }
}

TEST_F(OpenModel, ReportsABadTokenizerOnlyWhenItIsRead) {
  files["model.safetensors"] = weights;
  files["tokenizer.model"] = "version https://git-lfs.github.com/spec/v1\n";
  const Checkpoint model = open();
  EXPECT_TRUE(fails_with(model.read_tokenizer, {"tokenizer.model", "Git LFS pointer"}));
  files["tokenizer.json"] = tokenizer;
  EXPECT_EQ(open().read_tokenizer().size(), 2);
}

TEST_F(OpenModel, ExplainsFoldersThatItCannotUse) {
  files["pytorch_model.bin"] = "version https://git-lfs.github.com/spec/v1\n";
  EXPECT_TRUE(fails_with([&] { open(); }, {"pytorch_model.bin", "save_pretrained"}));
  files = {{"adapter_config.json", "{}"}, {"adapter_model.safetensors", weights}};
  EXPECT_TRUE(fails_with([&] { open(); }, {"adapter", "Merge"}));
  files = {{"a.gguf", ""}, {"b-00001-of-00002.gguf", ""}, {"b-00002-of-00002.gguf", ""}};
  EXPECT_TRUE(fails_with([&] { open(); }, {"2 models: a.gguf, b-00001-of-00002.gguf."}));
  files = {{"README.md", "# A model"}, {"other.json", "{\"a\": 1}"}};
  EXPECT_TRUE(fails_with([&] { open(); }, {"m does not hold a model"}));
  EXPECT_TRUE(fails_with([&] { open("other.json"); }, {"other.json is JSON, but neither"}));
}

TEST_F(OpenModel, PassesOverTheSidecarsOfAGguf) {
  files = {{"mmproj-x.gguf", ""}, {"mtp-x.gguf", ""}, {"x.gguf", ""}};
  EXPECT_TRUE(fails_with([&] { open(); }, {"m/x.gguf is incomplete"}));
}

TEST_F(OpenModel, NamesABrokenLinkOnlyIfItNeedsThatFile) {
  const ScratchFolder folder;
  const auto open_it = [&] { return open_checkpoint({open_folder(folder.path())}); };
  folder.write("config.json", files["config.json"]);
  std::filesystem::create_symlink("../blobs/1", folder.path_of("README.md"));
  EXPECT_EQ(open_it().spec.family, "llama");

  std::filesystem::create_symlink("weights", folder.path_of("model.safetensors"));
  EXPECT_TRUE(fails_with(open_it, {"model.safetensors is a link to weights"}));
  folder.write("weights", weights);
  EXPECT_EQ(open_it().tensors.size(), 1);
  std::filesystem::create_symlink("../blobs/2", folder.path_of("generation_config.json"));
  EXPECT_TRUE(fails_with(open_it, {"generation_config.json is a link to ../blobs/2"}));
}

}  // namespace
}  // namespace caravan
