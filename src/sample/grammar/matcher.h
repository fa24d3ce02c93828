#pragma once

#include <map>
#include <memory>
#include <vector>

#include "sample/grammar/recognizer.h"
#include "sample/token_index.h"

namespace caravan {

/// One bit for each id.
class TokenMask {
 public:
  explicit TokenMask(uint32_t size = 0) : words_(size / 64 + 1) {}

  /// Ids beyond its size are left out.
  void add(TokenId token) {
    if (token / 64 < words_.size()) words_[token / 64] |= uint64_t{1} << token % 64;
  }
  bool contains(TokenId token) const { return (word(token / 64) >> token % 64 & 1) != 0; }
  /// The bits of 64 ids.
  uint64_t word(size_t index) const { return index < words_.size() ? words_[index] : 0; }

 private:
  std::vector<uint64_t> words_;
};

/// Follows one answer through a grammar.
class GrammarMatcher {
 public:
  GrammarMatcher(Grammar grammar, std::shared_ptr<const TokenIndex> index);

  /// The tokens after which the answer can still be finished, and the end tokens if it is complete.
  /// Valid until the next call of anything.
  const TokenMask& allowed();
  /// The token must be allowed.
  void accept(TokenId token);
  bool is_complete() const { return recognizer_.is_complete(state_); }

 private:
  using Recognizer = grammar::Recognizer;

  TokenMask find_allowed();

  std::shared_ptr<const TokenIndex> index_;
  Recognizer recognizer_;
  Recognizer::State state_;
  std::map<Recognizer::State, TokenMask> masks_;
};

}  // namespace caravan
