#include "text/encoding/merge_list.h"

#include <string>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan {

MergeList::MergeList(const SpelledMerges& spelled, const TokenTable& tokens) {
  const uint32_t count = spelled.pairs.size();
  if (count > max_merge_count) {
    fail("{} has {} merges, but the limit is {}. Download the tokenizer again.", tokens.source(),
         count, max_merge_count);
  }
  merges_.reserve(count);
  index_ = HashIndex(count);
  std::string joined;
  for (uint32_t i = 0; i < count; ++i) {
    const std::string_view pair = spelled.pairs[i];
    const size_t middle = pair.find(spelled.separator, 1);
    if (middle == std::string_view::npos) {
      fail("{}: merge {} is \"{}\", not two tokens. Download the tokenizer again.", tokens.source(),
           i + 1, printable(pair));
    }
    const std::string_view left_text = pair.substr(0, middle);
    const std::string_view right_text = pair.substr(middle + 1);
    const std::optional<TokenId> left = tokens.find(left_text);
    const std::optional<TokenId> right = tokens.find(right_text);
    const std::optional<TokenId> result = tokens.find(joined.assign(left_text).append(right_text));
    if (!left || !right || !result) {
      if (spelled.lenient) continue;
      fail(
          "{}: the merge of \"{}\" and \"{}\" needs a token that the vocabulary lacks. Use the "
          "merges and the vocabulary of one model.",
          tokens.source(), printable(left_text), printable(right_text));
    }
    if (!is_ordinary(tokens.type(*result))) continue;
    index_.slot(hash(*left, *right), [&](uint32_t entry) {
      return merges_[entry].left == *left && merges_[entry].right == *right;
    }) = static_cast<uint32_t>(merges_.size());
    merges_.push_back({*left, *right, *result});
  }
}

}  // namespace caravan
