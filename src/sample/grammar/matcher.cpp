#include "sample/grammar/matcher.h"

namespace caravan {

GrammarMatcher::GrammarMatcher(Grammar grammar, std::shared_ptr<const TokenIndex> index)
    : index_(std::move(index)), recognizer_(std::move(grammar)), state_(recognizer_.start()) {}

const TokenMask& GrammarMatcher::allowed() {
  constexpr size_t most_masks = 64;
  if (const auto known = masks_.find(state_); known != masks_.end()) return known->second;
  if (masks_.size() == most_masks) masks_.clear();
  return masks_.emplace(state_, find_allowed()).first->second;
}

TokenMask GrammarMatcher::find_allowed() {
  recognizer_.renew_effort();
  TokenMask mask(index_->size());
  const std::span tree = index_->tree();
  std::vector<Recognizer::State> path(index_->tree_depth() + 1, state_);
  for (size_t i = 0; i < tree.size();) {
    const TokenIndex::Branch& branch = tree[i];
    const Recognizer::State next = recognizer_.after(path[branch.depth], branch.byte);
    if (next == Recognizer::rejected) {
      i = branch.after;
      continue;
    }
    path[branch.depth + 1] = next;
    mask.add(branch.token);
    ++i;
  }
  for (const TokenId token : index_->special_tokens()) {
    if (recognizer_.after(state_, index_->text(token), true) != Recognizer::rejected)
      mask.add(token);
  }
  if (is_complete()) {
    for (const TokenId token : index_->end_tokens()) mask.add(token);
  }
  return mask;
}

void GrammarMatcher::accept(TokenId token) {
  if (index_->is_end(token)) return;
  recognizer_.renew_effort();
  const bool special = index_->tokenizer().is_control(token);
  state_ = recognizer_.after(state_, index_->text(token), special);
  ensure(state_ != Recognizer::rejected, "the grammar allows the token accepted");
  if (recognizer_.is_crowded()) {
    state_ = recognizer_.forget_all_but(state_);
    masks_.clear();
  }
}

}  // namespace caravan
