#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "text/encoding/merge_list.h"
#include "text/encoding/token_table.h"

namespace caravan {

struct BpeOptions {
  /// Without a merge list, any two neighbours that spell a token merge, the highest score first.
  /// Without scores either, the lowest id is first.
  std::vector<float> scores;
  bool whole_words = false;    ///< A word that is a token is that token, whatever the merges say.
  bool byte_fallback = false;  ///< A character without a token becomes `<0x0A>` and the like.
  std::optional<TokenId> unknown;  ///< Failing that it becomes this, or else it is dropped.
  bool fuse_unknown = false;       ///< Once for a whole run of such characters.
};

/// Byte-pair encoding: a word starts as its characters, and the best pair of neighbours merges,
/// the leftmost on a tie, until none can.
class Bpe {
 public:
  Bpe(TokenTable tokens, const std::optional<SpelledMerges>& merges, BpeOptions options);

  const TokenTable& tokens() const { return tokens_; }
  const std::optional<MergeList>& merge_list() const { return merge_list_; }
  const BpeOptions& options() const { return options_; }
  /// Without a merge list: merges into tokens of a lower rank come first.
  uint32_t rank_by_score(TokenId token) const;

  /// One thread's working memory.
  class Encoder {
   public:
    Encoder(const Bpe& bpe, std::vector<TokenId>& out) : bpe_(bpe), out_(out) {}

    /// Appends the word's tokens, in time n log n for its longest run without a space.
    void encode(std::string_view word);

   private:
    struct Symbol {
      TokenId token;
      uint32_t begin;  ///< In `text_`.
      uint32_t previous;
      uint32_t next;
      uint32_t rank;   ///< Of its merge with the next.
      TokenId merged;  ///< What that merge gives.
    };

    void encode_run(std::string_view run);
    void start_symbols();
    void add_symbol(TokenId token, size_t begin);
    void offer_merge(uint32_t left);
    void merge_all();
    void emit_symbols();
    std::string_view text_between(uint32_t first, uint32_t after_last) const;

    const Bpe& bpe_;
    std::vector<TokenId>& out_;
    std::string_view text_;
    std::vector<Symbol> symbols_;  ///< A linked list, whose last entry marks the end.
    std::vector<uint64_t> heap_;   ///< Rank and then left symbol; some are out of date.
    std::vector<TokenId> fallback_;
  };

 private:
  TokenId character_token(std::string_view text, char32_t code) const;
  void spell_out(std::string_view text, bool after_unknown, std::vector<TokenId>& out) const;
  size_t run_length(std::string_view word) const;

  TokenTable tokens_;
  std::optional<MergeList> merge_list_;
  BpeOptions options_;
  std::array<TokenId, 0x180> low_characters_{};  ///< By code point; holds GPT-2's alphabet.
  std::array<TokenId, 256> byte_tokens_{};
  std::bitset<256> precedes_space_;  ///< Bytes that some token has right before a space mark.
};

}  // namespace caravan
