#include "text/detokenizer.h"

#include <gtest/gtest.h>
#include <malloc.h>

#include <random>

#include "base/utf8.h"
#include "text/small_vocabularies.h"

namespace caravan {
namespace {

TEST(Detokenizer, StreamsWholeCharactersFromSingleBytes) {  // F31
  std::mt19937 random(3);
  std::string text;
  while (text.size() < 2000)
    append_utf8(text, (random() % 2 == 0 ? 0x4E00 : 0x1F600) + random() % 64);

  for (const Vocabulary& vocabulary :
       {single_byte_vocabulary(), small_sentencepiece_vocabulary()}) {
    const Tokenizer tokenizer = make_tokenizer(vocabulary);
    Detokenizer stream(tokenizer, {});
    std::string joined;
    for (const TokenId token : tokenizer.encode(text)) {
      const std::string_view chunk = stream.push(token);
      ASSERT_EQ(repair_utf8(chunk), chunk);
      joined += chunk;
    }
    EXPECT_EQ(stream.finish(), "");
    EXPECT_EQ(joined, text);
  }
}

TEST(Detokenizer, ReplacesBadBytesAndCutCharacters) {  // F43
  Detokenizer stream(make_tokenizer(single_byte_vocabulary()), {});
  EXPECT_EQ(stream.push(0xFF), "\uFFFD");
  EXPECT_EQ(stream.push(0xE6), "");
  EXPECT_EQ(stream.push('x'), "\uFFFDx");
  EXPECT_EQ(stream.push(0xF0), "");
  EXPECT_EQ(stream.push(0x9F), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
}

TEST(Detokenizer, CompletesACharacterThatThePromptBegan) {
  const std::vector<TokenId> prompt = {'x', 0xC3};
  EXPECT_EQ(Detokenizer(make_tokenizer(single_byte_vocabulary()), prompt).push(0xA9), "é");
}

TEST(Detokenizer, GivesNothingForIdsWithoutText) {  // F26
  Vocabulary vocabulary = single_byte_vocabulary();
  const TokenId padding = append_token(vocabulary, "[PAD257]", TokenType::unused);
  const std::vector<TokenId> tokens = {'a', padding, 319, UINT32_MAX, 'b'};
  EXPECT_EQ(make_tokenizer(vocabulary).decode(tokens), "ab");
}

TEST(Detokenizer, DropsOnlyTheSpaceBeforeATextsFirstWord) {
  const Tokenizer tokenizer = make_tokenizer(small_sentencepiece_vocabulary());
  const TokenId word = *tokenizer.find("▁b");
  EXPECT_EQ(Detokenizer(tokenizer, {}).push(word), "b");
  EXPECT_EQ(Detokenizer(tokenizer, tokenizer.encode("")).push(word), "b");
  EXPECT_EQ(Detokenizer(tokenizer, tokenizer.encode("a")).push(word), " b");
}

TEST(Detokenizer, ShowsControlTokensOnlyIfAsked) {
  const Tokenizer tokenizer = make_tokenizer(single_byte_vocabulary());
  EXPECT_EQ(Detokenizer(tokenizer, {}).push(256), "");
  EXPECT_EQ(Detokenizer(tokenizer, {}, {.show_special = true}).push(256), "<|end|>");
}

TEST(Detokenizer, NeedsNoMoreMemoryForTheWorstToken) {
  Vocabulary vocabulary = single_byte_vocabulary();
  const TokenId worst =
      append_token(vocabulary, std::string(4096, '\xFF'), TokenType::user_defined);
  Detokenizer stream(make_tokenizer(vocabulary), {});

  const size_t heap_before = mallinfo2().uordblks;
  for (const TokenId byte : {0xF0, 0x9F, 0x98}) stream.push(byte);
  const size_t chunk_size = stream.push(worst).size();
  const size_t heap_after = mallinfo2().uordblks;
  EXPECT_EQ(chunk_size, 3 * 4097);
  EXPECT_EQ(heap_after, heap_before);
}

}  // namespace
}  // namespace caravan
