#pragma once

#include <span>
#include <string>
#include <vector>

#include "sample/pool.h"
#include "sample/settings.h"
#include "sample/token_index.h"

namespace caravan {

/// The tokens so far, and the samplers that work from them. It keeps only as many as those look at,
/// and allocates only at construction.
class TokenHistory {
 public:
  /// `settings` and `index` must outlive it.
  TokenHistory(const SamplerSettings& settings, const TokenIndex* index,
               std::span<const TokenId> prompt, uint32_t context);

  void accept(TokenId token);
  uint32_t answer_length() const { return answer_length_; }
  size_t bad_word_count() const { return bad_words_.size(); }

  /// Marks the tokens that would repeat an n-gram or finish a bad word, for `sweep`.
  void ban(CandidatePool& pool);
  void apply_penalties(CandidatePool& pool);
  void apply_dry(CandidatePool& pool);

 private:
  struct Mention {
    TokenId token;
    uint32_t value;
    auto operator<=>(const Mention&) const = default;
  };

  std::span<const TokenId> latest(uint32_t count) const;
  void match_suffixes(std::span<const TokenId> tokens);
  bool holds_breaker(std::string_view text) const;
  void note_breakers(std::string_view text);

  const SamplerSettings& settings_;
  const TokenIndex* index_;
  std::vector<std::vector<TokenId>> bad_words_;
  size_t capacity_ = 0;
  std::vector<TokenId> tokens_;
  uint32_t answer_length_ = 0;

  size_t longest_breaker_ = 0;
  std::string text_tail_;  ///< Where a breaker that spans tokens may have begun.
  uint32_t since_breaker_ = 0;

  std::vector<Mention> mentions_;
  std::vector<uint32_t> matches_;  ///< [d]: how many of the last tokens were also there d earlier.
};

}  // namespace caravan
