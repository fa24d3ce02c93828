#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/mix.h"
#include "text/encoding/hash_index.h"
#include "text/encoding/token_table.h"
#include "text/string_list.h"

namespace caravan {

inline constexpr uint32_t max_merge_count = 1U << 22;

/// A tokenizer's merges as a file spells them, from first to last.
struct SpelledMerges {
  StringList pairs;
  char separator = ' ';  ///< Between a pair's two tokens.
  /// Passes over a merge of tokens that do not exist, as llama.cpp does, instead of failing.
  bool lenient = false;
};

/// The same by token id.
class MergeList {
 public:
  struct Merge {
    TokenId left;
    TokenId right;
    TokenId result;
  };

  /// Leaves out merges that would turn ordinary text into a special token.
  MergeList(const SpelledMerges& spelled, const TokenTable& tokens);

  std::span<const Merge> merges() const { return merges_; }
  /// The pair's place in `merges`.
  std::optional<uint32_t> rank(TokenId left, TokenId right) const {
    const uint32_t found = index_.find(hash(left, right), [&](uint32_t entry) {
      return merges_[entry].left == left && merges_[entry].right == right;
    });
    if (found == HashIndex::vacant) return std::nullopt;
    return found;
  }

 private:
  static size_t hash(TokenId left, TokenId right) {
    return static_cast<size_t>(mix64(uint64_t{left} << 32 | right));
  }

  std::vector<Merge> merges_;
  HashIndex index_;
};

}  // namespace caravan
