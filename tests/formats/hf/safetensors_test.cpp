#include "formats/hf/safetensors.h"

#include <gmock/gmock.h>

#include "base/mix.h"
#include "formats/hf/safetensors_builder.h"
#include "formats/hf/shards.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

using testing::ElementsAre;
using testing::Key;

RawTensors raw_tensors_of(const std::string& content) {
  RawTensors tensors;
  read_safetensors(memory_source("m.safetensors", content), tensors);
  return tensors;
}

std::string two_tensor_file() {
  return SafetensorsBuilder().counting("a", {2, 3}).add("b", "U8", {}, "x").file();
}

TEST(Safetensors, ListsTypesShapesAndPlaces) {
  const std::string content = two_tensor_file();
  const RawTensors tensors = raw_tensors_of(content);
  EXPECT_EQ(describe(tensors.at("a")), "F32 [2, 3]");
  EXPECT_EQ(tensors.at("a").offset, content.size() - 25);
  EXPECT_EQ(describe(tensors.at("b")), "U8 []");
  EXPECT_EQ(tensors.at("b").offset, content.size() - 1);
}

TEST(Safetensors, IsIncompleteWhereverItIsCut) {
  const std::string content = two_tensor_file();
  for (size_t size = 0; size < content.size(); ++size) {
    EXPECT_TRUE(fails_with([&] { raw_tensors_of(content.substr(0, size)); },
                           {"m.safetensors is incomplete"}))
        << size;
  }
}

TEST(Safetensors, RefusesHeadersThatContradictThemselves) {
  const std::pair<std::string, std::string_view> cases[] = {
      {R"("dtype":"F32","shape":[3],"data_offsets":[0,8])", "takes 12 bytes"},
      {R"("dtype":"F32","shape":[2],"data_offsets":[8,0])", "from byte 8 to 0"},
      {R"("dtype":"F32","shape":[1],"data_offsets":[0,4])", "accounts for only"},
      {R"("dtype":"F32","shape":[1],"data_offsets":[0,4]},
          "a":{"dtype":"F32","shape":[1],"data_offsets":[4,8])",
       "\"a\" twice"},
      {R"("dtype":"F32","shape":[-2],"data_offsets":[0,8])", "\"shape\""},
      {R"("dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0])", "too large"},
      {R"("dtype":"F32","shape":[2],"data_offsets":[0])", "\"data_offsets\""},
      {R"("dtype":"F3","shape":[2],"data_offsets":[0,8])", "unknown type \"F3\""},
      {R"("dtype":4,"shape":[2],"data_offsets":[0,8])", "\"dtype\""},
      {R"("dtype":"F32","shape":[2],"data_offsets":[0,8]},
          "b":{"dtype":"F32","shape":[1],"data_offsets":[4,8])",
       "\"a\" and \"b\" overlap"},
  };
  for (const auto& [entry, phrase] : cases) {
    const std::string file = safetensors_with_header("{\"a\":{" + entry + "}}", "12345678");
    EXPECT_TRUE(fails_with([&] { raw_tensors_of(file); }, {"m.safetensors", phrase}));
  }
}

TEST(Safetensors, LimitsItsHeader) {
  const std::string file = safetensors_with_header("{}" + std::string(16 << 20, ' '), "");
  EXPECT_TRUE(fails_with([&] { raw_tensors_of(file); }, {"header", "limit is 16"}));
}

TEST(Safetensors, LimitsTheTensorsOfAllShards) {
  RawTensors tensors;
  for (size_t i = 0; i < 159'999; ++i) tensors[std::to_string(i)];
  EXPECT_TRUE(fails_with([&] { read_safetensors(memory_source("m", two_tensor_file()), tensors); },
                         {"m brings", "160000 tensors"}));
}

TEST(Safetensors, ADamagedByteGivesAnErrorOrTensorsInsideTheFile) {
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    std::string content = two_tensor_file();
    content[mix64(seed) % content.size()] = "0123456789-.e\"[]{},:\xFF"[mix64(~seed) % 22];
    try {
      for (const auto& entry : raw_tensors_of(content)) {
        EXPECT_LE(entry.second.offset, content.size()) << seed;
      }
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("m.safetensors")) << seed;
    }
  }
}

class Shards : public testing::Test {
 protected:
  static std::string holding(std::string_view name) {
    return SafetensorsBuilder().counting(name, {1}).file();
  }
  RawTensors read(const std::string& file = {}) const {
    return read_shards(*memory_folder("m", files), file);
  }

  std::map<std::string, std::string> files{{"model-00001-of-00002.safetensors", holding("a")},
                                           {"model-00002-of-00002.safetensors", holding("b")},
                                           {"consolidated.safetensors", holding("twin")}};
};

TEST_F(Shards, AreFoundByTheirNumbersFromAnyOfThem) {
  for (const char* file : {"", "model-00002-of-00002.safetensors", "consolidated.safetensors"}) {
    EXPECT_THAT(read(file), ElementsAre(Key("a"), Key("b"))) << file;
  }
  files["model-00000-of-00002.safetensors"] = holding("0");
  EXPECT_THAT(read(), ElementsAre(Key("0"), Key("a"), Key("b")));
}

TEST_F(Shards, FollowTheIndex) {
  files["x.safetensors"] = holding("x");
  EXPECT_TRUE(fails_with([&] { read(); }, {"2 models", "model-00001", "x.safetensors"}));
  files["model.safetensors.index.json"] = R"({"weight_map": {"x": "x.safetensors"}})";
  EXPECT_THAT(read(), ElementsAre(Key("x")));
  files["model.safetensors.index.json"] = R"({"weight_map": {"y": "x.safetensors"}})";
  EXPECT_TRUE(fails_with([&] { read(); }, {"x.safetensors", "lacks tensor \"y\""}));
  files["model.safetensors.index.json"] = R"({"weight_map": {"x": 1}})";
  EXPECT_TRUE(fails_with([&] { read(); }, {"index.json", "weight_map"}));
  files["model.safetensors"] = holding("whole");
  EXPECT_THAT(read(), ElementsAre(Key("whole")));
}

TEST_F(Shards, MustAllBeThereAndDiffer) {
  files["model-00002-of-00002.safetensors"] = holding("a");
  EXPECT_TRUE(fails_with([&] { read(); }, {"\"a\" is in both"}));
  files.erase("model-00002-of-00002.safetensors");
  EXPECT_TRUE(fails_with([&] { read(); }, {"model-00002-of-00002.safetensors is missing"}));
}

}  // namespace
}  // namespace caravan
