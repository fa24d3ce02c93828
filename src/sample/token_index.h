#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace caravan {

/// What samplers need to know of a vocabulary's text. Make it once for a model: that takes about a
/// tenth of a second and 5 MB for 128,000 tokens. Immutable; any number of threads may use one.
class TokenIndex {
 public:
  /// One byte of the tree of all ordinary tokens, which is stored parents first.
  struct Branch {
    uint32_t after;  ///< The first branch that is not below this one.
    TokenId token;   ///< The one that ends here, or `no_token`.
    uint16_t depth;  ///< How many bytes come before.
    uint8_t byte;
  };
  static constexpr TokenId no_token = UINT32_MAX;

  /// `end_tokens` are all that end an answer.
  TokenIndex(Tokenizer tokenizer, std::vector<TokenId> end_tokens);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  uint32_t size() const { return starts_.size() - 1; }
  /// What it adds to a text, or a special token's spelling; empty for an id without either.
  std::string_view text(TokenId token) const;
  std::span<const TokenId> end_tokens() const { return end_tokens_; }
  bool is_end(TokenId token) const;
  /// Those that an answer does not show, but for the end tokens.
  std::span<const TokenId> special_tokens() const { return special_tokens_; }
  std::span<const Branch> tree() const { return tree_; }
  uint32_t tree_depth() const { return tree_depth_; }

 private:
  void grow_tree(std::vector<TokenId> tokens);

  Tokenizer tokenizer_;
  std::vector<TokenId> end_tokens_;
  std::vector<TokenId> special_tokens_;
  std::string texts_;
  std::vector<uint32_t> starts_;
  std::vector<Branch> tree_;
  uint32_t tree_depth_ = 0;
};

}  // namespace caravan
