#include "sample/token_index.h"

#include <algorithm>

namespace caravan {

TokenIndex::TokenIndex(Tokenizer tokenizer, std::vector<TokenId> end_tokens)
    : tokenizer_(std::move(tokenizer)), end_tokens_(std::move(end_tokens)), starts_{0} {
  std::ranges::sort(end_tokens_);
  end_tokens_.erase(std::unique(end_tokens_.begin(), end_tokens_.end()), end_tokens_.end());
  std::vector<TokenId> ordinary;
  for (TokenId token = 0; token < tokenizer_.size(); ++token) {
    const std::string bytes = tokenizer_.bytes(token);
    texts_ += bytes;
    starts_.push_back(texts_.size());
    if (bytes.empty() || bytes.size() > UINT16_MAX || is_end(token)) continue;
    (tokenizer_.is_control(token) ? special_tokens_ : ordinary).push_back(token);
  }
  grow_tree(std::move(ordinary));
}

std::string_view TokenIndex::text(TokenId token) const {
  if (token >= size()) return {};
  return {texts_.data() + starts_[token], starts_[token + 1] - starts_[token]};
}

bool TokenIndex::is_end(TokenId token) const {
  return std::binary_search(end_tokens_.begin(), end_tokens_.end(), token);
}

void TokenIndex::grow_tree(std::vector<TokenId> tokens) {
  std::sort(tokens.begin(), tokens.end(),
            [this](TokenId a, TokenId b) { return text(a) < text(b); });
  std::vector<uint32_t> path;
  const auto climb_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) tree_[path.back()].after = tree_.size();
  };
  for (const TokenId token : tokens) {
    const std::string_view bytes = text(token);
    // The last byte always gets a branch of its own, as two tokens may have the same text.
    size_t shared = 0;
    while (shared < path.size() && shared + 1 < bytes.size() &&
           tree_[path[shared]].byte == static_cast<uint8_t>(bytes[shared])) {
      ++shared;
    }
    climb_to(shared);
    for (size_t depth = shared; depth < bytes.size(); ++depth) {
      path.push_back(tree_.size());
      tree_.push_back(
          {0, no_token, static_cast<uint16_t>(depth), static_cast<uint8_t>(bytes[depth])});
    }
    tree_.back().token = token;
    tree_depth_ = std::max<uint32_t>(tree_depth_, bytes.size());
  }
  climb_to(0);
  tree_.shrink_to_fit();
}

}  // namespace caravan
