#include <gmock/gmock.h>

#include <filesystem>
#include <variant>

#include "base/checked.h"
#include "formats/gguf/header_writer.h"
#include "formats/gguf/seeded_checkpoint.h"
#include "os/files.h"
#include "support/expect_error.h"
#include "support/shared_data.h"

namespace caravan::gguf {
namespace {

/// A file with only the keys that llama.cpp insists on, for a test to change.
struct Draft {
  using Value = std::variant<uint32_t, float, std::string, std::vector<int32_t>>;

  std::string family = "llama";
  /// A name that starts with a dot follows the family's.
  std::map<std::string, Value> keys = {
      {".block_count", 2U},          {".context_length", 128U},
      {".embedding_length", 32U},    {".feed_forward_length", 64U},
      {".attention.head_count", 4U}, {".attention.layer_norm_rms_epsilon", 1e-5F}};
  Tensors tensors = {{"token_embd.weight", seeded_tensor(0, 11, 32)}};

  Draft with(const std::string& key, Value value) const {
    Draft changed = *this;
    changed.keys[key] = std::move(value);
    return changed;
  }

  Draft with(const std::string& name, Tensor tensor) const {
    Draft changed = *this;
    changed.tensors[name] = std::move(tensor);
    return changed;
  }

  std::string bytes() const {
    HeaderWriter header;
    header.text("general.architecture", family);
    for (const auto& [name, value] : keys) {
      const std::string key = name.starts_with('.') ? family + name : name;
      if (const auto* count = std::get_if<0>(&value)) header.count(key, *count);
      if (const auto* number = std::get_if<1>(&value)) header.number(key, *number);
      if (const auto* text = std::get_if<2>(&value)) header.text(key, *text);
      if (const auto* list = std::get_if<3>(&value))
        header.list<int32_t>(key, ValueType::i32, *list);
    }
    for (const auto& [name, tensor] : tensors) header.tensor(name, tensor);
    std::string file = header.bytes();
    for (const auto& entry : tensors) {
      std::string data(entry.second.size().count, 0);
      entry.second.read(0, std::as_writable_bytes(std::span(data)));
      file.resize(round_up(file.size(), default_alignment));
      file += data;
    }
    return file;
  }

  ModelSpec spec() const { return opened(bytes()).spec; }
};

testing::AssertionResult is_refused(const std::string& file,
                                    std::initializer_list<std::string_view> phrases) {
  const auto named = fails_with([&] { opened(file); }, {"models/m.gguf"});
  return named ? fails_with([&] { opened(file); }, phrases) : named;
}

TEST(ReadGguf, AbsentKeysGetTheFormatsDefaults) {
  ModelSpec expected = small_spec();
  expected.kv_head_count = 4;
  expected.tied_output = true;
  EXPECT_TRUE(Draft{}.spec() == expected);
  EXPECT_EQ(
      Draft{"qwen3moe"}.with(".expert_count", 8U).with(".expert_used_count", 4U).spec().ffn_width,
      16);

  const ModelSpec gemma2 = Draft{"gemma2"}.spec();
  EXPECT_THAT(gemma2.windows, testing::ElementsAre(4096, 0));
  EXPECT_EQ(gemma2.attention_soft_cap, 50);
  EXPECT_EQ(gemma2.logit_soft_cap, 30);
}

TEST(ReadGguf, GemmasLargestModelsScaleAttentionByTheirWidth) {
  const auto scale = [](const char* family, uint32_t layers) {
    return Draft{family}
        .with(".block_count", layers)
        .with(".attention.head_count", 2U)
        .with(".attention.key_length", 4U)
        .spec()
        .attention_scale;
  };
  EXPECT_EQ(scale("gemma2", 46), 0.25);
  EXPECT_EQ(scale("gemma3", 62), 0.25);
  EXPECT_EQ(scale("gemma3", 46), 0.5);
}

TEST(ReadGguf, Gemma3sWindowsHaveARopeOfTheirOwn) {
  const Draft draft = Draft{"gemma3"}
                          .with(".block_count", 7U)
                          .with(".rope.freq_base", 1e6F)
                          .with(".rope.scaling.factor", 8.0F);
  EXPECT_TRUE(draft.spec().windows.empty());
  const ModelSpec spec = draft.with(".attention.sliding_window", 5U).spec();
  EXPECT_THAT(spec.windows, testing::ElementsAre(5, 5, 5, 5, 5, 0, 5));
  EXPECT_EQ(spec.rope.scaling, RopeSpec::Scaling::linear);
  EXPECT_TRUE((spec.window_rope == RopeSpec{.values = 8, .theta = 10000}));
}

TEST(ReadGguf, ReadsEachFormOfRopeScaling) {
  const RopeSpec old = Draft{}.with(".rope.scale_linear", 1.1F).spec().rope;
  EXPECT_EQ(old.scaling, RopeSpec::Scaling::linear);
  EXPECT_EQ(old.factor, 1.1);

  const Draft scaled = Draft{}.with(".rope.scaling.factor", 4.0F);
  EXPECT_EQ(scaled.with(".rope.scaling.type", "none").spec().rope.scaling, RopeSpec::Scaling::none);
  EXPECT_THAT(
      scaled.with("rope_freqs.weight", vector_tensor({1, 2, 3, 4})).spec().rope.short_divisors,
      testing::ElementsAre(4, 8, 12, 16));

  const Draft yarn = scaled.with(".rope.scaling.type", "yarn");
  EXPECT_EQ(yarn.spec().rope.original_context, 128);
  EXPECT_EQ(yarn.spec().trained_context, 512);
  EXPECT_EQ(yarn.with(".rope.scaling.yarn_attn_factor", 1.5F).spec().rope.attention_factor, 1.5);
  EXPECT_EQ(yarn.with(".rope.scaling.yarn_attn_factor", 0.88F).spec().rope.attention_factor, 0);
}

TEST(ReadGguf, AcceptsOneCountForEachLayerIfAllAreEqual) {
  EXPECT_EQ(Draft{}.with(".attention.head_count_kv", std::vector{2, 2}).spec().kv_head_count, 2);
  EXPECT_TRUE(is_refused(Draft{}.with(".attention.head_count_kv", std::vector{2, 4}).bytes(),
                         {"llama.attention.head_count_kv", "from 2 to 4"}));
}

TEST(ReadGguf, NamesWhatItDoesNotSupport) {
  const Draft draft;
  EXPECT_TRUE(is_refused(Draft{"mamba"}.bytes(), {"\"mamba\"", "llama, qwen2", "gpt-oss"}));
  EXPECT_TRUE(is_refused(draft.with(".rope.scaling.type", "ntk").bytes(), {"\"ntk\"", "yarn"}));
  EXPECT_TRUE(is_refused(draft.with("general.type", "adapter").bytes(), {"\"adapter\""}));
  EXPECT_TRUE(is_refused(draft.with(".attention.causal", 0U).bytes(), {"embeddings"}));
  EXPECT_TRUE(is_refused(draft.with(".attention.clamp_kqv", 8.0F).bytes(), {"clamp_kqv is 8"}));
  EXPECT_TRUE(is_refused(draft.with(".attention.max_alibi_bias", 8.0F).bytes(), {"alibi"}));
  EXPECT_TRUE(is_refused(draft.with(std::string(129, 'a'), vector_tensor({2})).bytes(), {"128"}));
  EXPECT_TRUE(is_refused(draft.with(".attention.value_length", 4U).bytes(), {"8", "4", "equal"}));
  EXPECT_TRUE(is_refused(draft.with("blk.0.attn_q.scale", vector_tensor({2})).bytes(),
                         {"blk.0.attn_q.scale"}));
  EXPECT_TRUE(is_refused(draft.with("blk.2.attn_norm.weight", vector_tensor({2})).bytes(),
                         {"blk.2.", "2 layers"}));

  std::string file = draft.bytes();
  const size_t type_place = file.find("token_embd.weight") + 17 + 4 + 16;
  file[type_place] = 31;
  EXPECT_TRUE(is_refused(file, {"token_embd.weight", "Q4_0_4_4", "Q4_K", "MXFP4"}));
  file[type_place] = 99;
  EXPECT_TRUE(is_refused(file, {"number 99"}));
}

TEST(ReadGguf, ReadsVersions2And3AndNamesOthers) {
  const auto with_version = [](std::string_view bytes) {
    return Draft{}.bytes().replace(4, 4, bytes);
  };
  EXPECT_EQ(opened(with_version({"\2\0\0\0", 4})).format, "GGUF v2");
  EXPECT_TRUE(is_refused(with_version({"\1\0\0\0", 4}), {"version 1", "2 and 3"}));
  EXPECT_TRUE(is_refused(with_version({"\4\0\0\0", 4}), {"version 4"}));
  EXPECT_TRUE(is_refused(with_version({"\0\0\0\3", 4}), {"big-endian"}));
}

TEST(ReadGguf, NamesTheKeyOrTensorThatContradictsTheRest) {
  Draft draft;
  EXPECT_TRUE(is_refused(draft.with(".block_count", "two").bytes(), {"llama.block_count", "text"}));
  EXPECT_TRUE(is_refused(draft.with(".block_count", 2.5F).bytes(), {"llama.block_count", "2.5"}));
  EXPECT_TRUE(is_refused(draft.with(".block_count", 4000000000U).bytes(), {"layers", "1024"}));
  EXPECT_TRUE(is_refused(draft.with(".attention.head_count", 0U).bytes(), {"heads"}));
  EXPECT_TRUE(is_refused(draft.with(".rope.dimension_count", 4U).bytes(), {"turns 4"}));
  EXPECT_TRUE(
      is_refused(draft.with(".rope.scaling.type", "longrope").bytes(), {"rope_factors_long"}));
  EXPECT_TRUE(is_refused(draft.with("general.alignment", 12U).bytes(), {"12", "multiple of 8"}));
  EXPECT_TRUE(
      is_refused(draft.with("rope_freqs.weight", vector_tensor({1})).bytes(), {"4 values"}));
  EXPECT_TRUE(is_refused(draft.with("blk.1.attn_qkv.weight", seeded_tensor(1, 95, 32)).bytes(),
                         {"blk.1.attn_qkv.weight", "95", "96"}));
  draft.keys.erase(".context_length");
  EXPECT_TRUE(is_refused(draft.bytes(), {"llama.context_length", "missing"}));
}

TEST(ReadGguf, TakesAnyAlignmentThatIsAMultipleOf8) {
  for (const uint32_t alignment : {8U, 24U, 1000U}) {
    const Draft draft = Draft{}.with("general.alignment", alignment);
    std::string file = draft.bytes();
    const uint64_t header_size = read_header(memory_source("", file)).size;
    const std::string data = file.substr(round_up(header_size, default_alignment));
    file.resize(header_size);
    file.resize(round_up(header_size, alignment));
    EXPECT_EQ(opened(file + data).tensors.at("token_embd.weight").values(),
              draft.tensors.at("token_embd.weight").values());
  }
}

TEST(ReadGguf, PassesOverListsWithinLists) {
  // A list's values follow their type and their number: 9 is a list, 8 a text and 0 a byte.
  const auto list_of = [](char type, char count) {
    return std::string{type, 0, 0, 0, count, 0, 0, 0, 0, 0, 0, 0};
  };
  const auto keys_with = [](const std::string& list) {
    HeaderWriter header;
    header.list<uint8_t>("lists", ValueType::u8, std::string());
    header.count("after", 7);
    std::string file = header.bytes();
    return read_header(memory_source("m", file.replace(file.find("lists") + 9, 12, list))).keys;
  };
  const Metadata keys =
      keys_with(list_of(9, 2) + list_of(0, 3) + "abc" + list_of(8, 1) + std::string(8, '\0'));
  EXPECT_EQ(keys.count("after"), 7U);
  EXPECT_TRUE(fails_with([&] { keys.counts("lists"); }, {"lists within a list"}));

  std::string deepest = list_of(0, 0);
  for (int depth = 1; depth < 8; ++depth) deepest.insert(0, list_of(9, 1));
  EXPECT_EQ(keys_with(deepest).count("after"), 7U);
  EXPECT_TRUE(fails_with([&] { keys_with(list_of(9, 1) + deepest); }, {"more than 8 deep"}));
}

TEST(ReadGguf, RefusesAVocabularyBeyondTheLimitsBeforeReadingIt) {
  const auto is_too_large = [](size_t count, size_t bytes, std::string_view phrase) {
    const std::string token(bytes, 'a');
    HeaderWriter header;
    header.text("tokenizer.ggml.model", "gpt2");
    header.list<std::string_view>("tokenizer.ggml.tokens", ValueType::string,
                                  std::vector<std::string_view>(count, token));
    return fails_with(opened(header.bytes()).read_tokenizer, {phrase});
  };
  EXPECT_TRUE(is_too_large(2'097'153, 0, "2097153 tokens where at most 2097152"));
  EXPECT_TRUE(is_too_large(65, 1 << 20, "tokenizer.ggml.tokens holds more than 64.0 MiB"));
}

TEST(ReadGguf, EveryTruncationIsCalledIncomplete) {
  const std::string file =
      Draft{}.with("tokenizer.ggml.model", "gpt2").with("list", std::vector{1, 2}).bytes();
  for (size_t size = 0; size < file.size(); ++size) {
    ASSERT_TRUE(is_refused(file.substr(0, size), {"incomplete"})) << size;
  }
}

TEST(ReadGguf, ACorruptHeaderGivesAnErrorOrAReadableModel) {
  ModelSpec spec = small_spec("phi3");
  spec.layer_count = 1;
  spec.windows = {7};
  const std::string file = file_of(seeded_checkpoint(spec));
  const uint64_t header_size = read_header(memory_source("", file)).size;
  size_t refused = 0;
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    std::string corrupt = file;
    const uint64_t noise = mix64(seed);
    const std::array<uint64_t, 4> bytes = {0, 0x80, 0xFF, noise >> 56};
    corrupt.replace(noise % header_size, 1 + seed % 3, 1 + seed % 3,
                    static_cast<char>(bytes.at(seed % 4)));
    try {
      for (const auto& entry : opened(corrupt).tensors) entry.second.values();
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::bad_input) << "seed " << seed << ": " << error.what();
      ASSERT_THAT(error.what(), testing::HasSubstr("m.gguf")) << "seed " << seed;
      ++refused;
    }
  }
  EXPECT_GT(refused, 2000);
}

TEST(ReadGguf, OpensAVocabularyAloneWhateverItsArchitecture) {
  const std::string folder = shared_data_path("vocab");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no " << folder;
  const Checkpoint vocabulary = read_gguf(*open_folder(folder), "ggml-vocab-mpt.gguf");
  EXPECT_EQ(vocabulary.spec.family, "");
  EXPECT_THAT(vocabulary.read_tokenizer().encode("Hello world"), testing::ElementsAre(12092, 1533));
  EXPECT_THAT(
      read_gguf_tokenizer(*open_folder(folder), "ggml-vocab-llama-spm.gguf").encode("Hello world"),
      testing::ElementsAre(1, 15043, 3186));
}

}  // namespace
}  // namespace caravan::gguf
