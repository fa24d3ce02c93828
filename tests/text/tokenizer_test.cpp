#include "text/tokenizer.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "base/utf8.h"
#include "support/expect_error.h"
#include "support/spelled_tokens.h"
#include "text/encoding/named_pre_tokenizers.h"
#include "text/small_vocabularies.h"

namespace caravan {
namespace {

TEST(Tokenizer, AddsExactlyOneBos) {  // F28
  const Tokenizer tokenizer = make_tokenizer(small_sentencepiece_vocabulary());
  EXPECT_EQ(spell_encoded(tokenizer, "a"), "<s> ▁a");
  EXPECT_EQ(spell_encoded(tokenizer, "<s>a"), "<s> ▁a");
  EXPECT_EQ(spell_encoded(tokenizer, ""), "<s>");
  EXPECT_EQ(spell_encoded(tokenizer, "a", {.add_special = false}), "▁a");
}

TEST(Tokenizer, AddsWhatTheVocabularyAsksFor) {  // F28
  Vocabulary vocabulary = small_sentencepiece_vocabulary();
  vocabulary.add_bos = false;
  vocabulary.add_eos = true;
  vocabulary.add_space_prefix = false;
  EXPECT_EQ(spell_encoded(make_tokenizer(vocabulary), "a"), "a </s>");
}

TEST(Tokenizer, KeepsSpecialTextInLiteralRanges) {
  const Tokenizer tokenizer = make_tokenizer(small_sentencepiece_vocabulary());
  EXPECT_EQ(spell_encoded(tokenizer, MarkedText{"</s></s></s>", {{4, 8}}}),
            "<s> </s> ▁ < / s > </s>");
  EXPECT_EQ(spell_encoded(tokenizer, MarkedText{"a</s>", {{0, 2}}}), "<s> ▁a < / s >");
  EXPECT_EQ(spell_encoded(tokenizer, MarkedText{"</s>", {{2, 2}}}), "<s> </s>");
}

TEST(Tokenizer, NeverMergesTextIntoASpecialToken) {
  const Tokenizer tokenizer = make_tokenizer(small_sentencepiece_vocabulary());
  EXPECT_EQ(spell_encoded(tokenizer, "<s>", {.parse_special = false}), "<s> ▁ <s >");
}

TEST(Tokenizer, CutsOutUserDefinedTokensEvenInLiteralText) {
  Vocabulary vocabulary = small_sentencepiece_vocabulary();
  append_token(vocabulary, "<b>", TokenType::user_defined);
  EXPECT_EQ(spell_encoded(make_tokenizer(vocabulary), MarkedText{"a<b>", {{0, 4}}}), "<s> ▁a <b>");
}

TEST(Tokenizer, LetsPhi3sSpecialTokensSwallowSpace) {
  Vocabulary vocabulary = small_sentencepiece_vocabulary();
  vocabulary.model_name = "Phi3";
  EXPECT_EQ(spell_encoded(make_tokenizer(vocabulary), "<s> a</s> \n b"), "<s> ▁ ▁a </s> ▁b");
}

TEST(Tokenizer, FindsTheEndOfATurnBySpelling) {
  Vocabulary vocabulary = single_byte_vocabulary();
  EXPECT_THAT(make_tokenizer(vocabulary).settings().end_tokens, testing::ElementsAre(256));

  append_token(vocabulary, "</s>", TokenType::user_defined);
  const TokenId answer_end = append_token(vocabulary, "<|return|>", TokenType::user_defined);
  const Tokenizer harmony = make_tokenizer(vocabulary);
  EXPECT_THAT(harmony.settings().end_tokens, testing::ElementsAre(answer_end));
  EXPECT_TRUE(harmony.is_control(answer_end));
}

TEST(Tokenizer, LosesNoByteUnderAnyPreTokenizer) {
  std::mt19937 random(1);
  constexpr std::string_view bytes = "aB7 \n'.\xC3\xA9\xE6\xBC\xA2\xF0\x9F\xFF\x80";
  for (const NamedPreTokenizer& named : named_pre_tokenizers()) {
    if (named.marks_spaces) continue;
    Vocabulary vocabulary = single_byte_vocabulary();
    vocabulary.pre_tokenizer = named.names[0];
    std::vector<TokenId> ids(2000);
    for (TokenId& id : ids) id = static_cast<uint8_t>(bytes[random() % bytes.size()]);
    const std::string text(ids.begin(), ids.end());
    const Tokenizer tokenizer = make_tokenizer(vocabulary);
    EXPECT_EQ(tokenizer.encode(text), ids) << named.names[0];
    EXPECT_EQ(tokenizer.decode(ids), repair_utf8(text));
  }
}

TEST(Tokenizer, CutsRunsOfSpaceAsJaisDoes) {
  // The pattern of llama.cpp's "jais-2", as far as it concerns these texts.
  const Regex original(
      R"([^\r\n\p{L}\p{N}]?\p{L}+|\s*[\r\n]+|\s{8}(?!\S)|\s{4}(?!\S)|\s{1,2}(?!\S)|\s)", "test");
  const Regex ours(pre_tokenizer_named("jais-2", "test").patterns[0], "test");
  const auto ends = [](const Regex& regex, std::string_view text) {
    std::vector<size_t> all;
    regex.for_each_match(text, [&](size_t /*begin*/, size_t end) { all.push_back(end); });
    return all;
  };
  std::mt19937 random(3);
  for (int round = 0; round < 2000; ++round) {
    std::string text(15, ' ');
    for (char& letter : text) letter = "    \t\n\ra"[random() % 8];
    ASSERT_EQ(ends(ours, text), ends(original, text)) << text;
  }
}

// SentencePiece's rule, as slowly as it can be stated.
std::string merge_by_definition(const std::string& text, const std::map<std::string, int>& scores) {
  std::vector<std::string> pieces = {"▁"};
  for (const char letter : text) pieces.push_back(letter == ' ' ? "▁" : std::string(1, letter));
  while (true) {
    std::optional<std::pair<int, int>> best;  // The score, and minus the place.
    for (int i = 0; i + 1 < std::ssize(pieces); ++i) {
      const auto found = scores.find(pieces[i] + pieces[i + 1]);
      if (found != scores.end()) best = std::max(best, std::optional(std::pair(found->second, -i)));
    }
    if (!best) break;
    pieces[-best->second] += pieces[1 - best->second];
    pieces.erase(pieces.begin() + 1 - best->second);
  }
  std::string line = "<s>";
  for (const std::string& piece : pieces) line += " " + piece;
  return line;
}

TEST(Tokenizer, MergesTheBestScoreFirstAndTheLeftmostOnATie) {
  std::mt19937 random(2);
  const std::vector<std::string> letters = {"a", "b", "▁"};
  for (int round = 0; round < 200; ++round) {
    Vocabulary vocabulary = small_sentencepiece_vocabulary();
    std::map<std::string, int> scores = {{"▁a", 0}, {"▁b", 0}};
    for (int i = 0; i < round % 20; ++i) {
      std::string piece;
      for (auto length = 2 + random() % 3; length > 0; --length) piece += letters[random() % 3];
      const int score = static_cast<int>(random() % 5) - 2;
      if (scores.emplace(piece, score).second) {
        append_token(vocabulary, piece, TokenType::normal, static_cast<float>(score));
      }
    }
    std::string text(60, ' ');
    for (char& letter : text) letter = "ab "[random() % 3];
    ASSERT_EQ(spell_encoded(make_tokenizer(vocabulary), text), merge_by_definition(text, scores));
  }
}

TEST(Tokenizer, RefusesAWordPastTheLimit) {
  const Tokenizer tokenizer = make_tokenizer(single_byte_vocabulary());
  const std::string spaces(mebibytes(4).count + 1, ' ');  // Each is spelled in two bytes.
  EXPECT_TRUE(fails_with([&] { tokenizer.encode(spaces); }, {"a word of", "8"}));
}

TEST(Tokenizer, RefusesBadVocabulariesByName) {
  const auto fails = [](auto spoil, std::initializer_list<std::string_view> phrases) {
    Vocabulary vocabulary = single_byte_vocabulary();
    spoil(vocabulary);
    return fails_with([&] { make_tokenizer(vocabulary); }, phrases);
  };
  EXPECT_TRUE(fails([](Vocabulary& v) { v.kind = "bert"; }, {"bytes.t", "WordPiece", "gpt2"}));
  EXPECT_TRUE(fails([](Vocabulary& v) { v.pre_tokenizer = "new"; }, {"\"new\"", "qwen2"}));
  EXPECT_TRUE(fails([](Vocabulary& v) { v.bos = 300; }, {"BOS", "300", "257"}));
  EXPECT_TRUE(fails([](Vocabulary& v) { v.scores.pop_back(); }, {"257 tokens", "256 scores"}));
  EXPECT_TRUE(fails([](Vocabulary& v) { v.types[3] = TokenType{9}; }, {"token 3", "type 9"}));
  EXPECT_TRUE(fails([](Vocabulary& v) { v.tokens = {}; }, {"no tokens"}));
  EXPECT_TRUE(fails([](Vocabulary& v) { append_token(v, std::string(5000, 'a')); }, {"limit"}));
}

}  // namespace
}  // namespace caravan
