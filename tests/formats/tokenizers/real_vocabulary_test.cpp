// llama.cpp's test cases for real vocabularies, from every kind of file.

#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <sstream>

#include "formats/open.h"
#include "os/files.h"
#include "support/shared_data.h"
#include "text/vocabulary.h"

namespace caravan {
namespace {

void expect_vocabulary_cases(const Tokenizer& tokenizer, const std::string& name) {
  constexpr std::string_view separator = "\n__ggml_vocab_test__\n";
  const std::string stem = shared_data_path("vocab/ggml-vocab-" + name + ".gguf");
  const std::string texts = read_file(stem + ".inp", mebibytes(1));
  std::istringstream lines(read_file(stem + ".out", mebibytes(1)));
  size_t at = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string text = texts.substr(at, texts.find(separator, at) - at);
    at += text.size() + separator.size();
    std::istringstream numbers(line);
    const std::vector<TokenId> ids(std::istream_iterator<TokenId>(numbers), {});
    EXPECT_EQ(tokenizer.encode(text, {.add_special = false, .parse_special = false}), ids)
        << name << ": " << text;
    EXPECT_EQ(tokenizer.decode(ids), text) << name;
  }
  EXPECT_EQ(at, texts.size()) << name;
}

class RealVocabulary : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(shared_data_path("vocab")))
      GTEST_SKIP() << "needs the shared data";
  }

  static Tokenizer open_shared(const std::string& folder, const std::string& file) {
    return open_tokenizer({open_folder(shared_data_path(folder)), file});
  }
};

TEST_F(RealVocabulary, FromGguf) {
  for (const std::string name :
       {"llama-spm", "phi-3", "gpt-2", "mpt", "starcoder", "refact", "deepseek-llm"}) {
    expect_vocabulary_cases(open_shared("vocab", "ggml-vocab-" + name + ".gguf"), name);
  }
}

TEST_F(RealVocabulary, FromOtherFilesAndDescribedForGguf) {
  struct Case {
    std::string folder, file, name, pre_tokenizer;
  };
  for (const Case& each : {Case{"llama2", "tokenizer.json", "llama-spm", ""},
                           Case{"llama2", "tokenizer.model", "llama-spm", ""},
                           Case{"llama3", "", "llama-bpe", "llama-bpe"},
                           Case{"qwen2", "vocab.json", "qwen2", "qwen2"}}) {
    const Tokenizer tokenizer = open_shared("tokenizers/" + each.folder, each.file);
    expect_vocabulary_cases(tokenizer, each.name);
    const Vocabulary described = describe_vocabulary(tokenizer);
    EXPECT_EQ(described.pre_tokenizer, each.pre_tokenizer);
    expect_vocabulary_cases(make_tokenizer(described), each.name);
  }
}

}  // namespace
}  // namespace caravan
