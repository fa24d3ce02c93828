#pragma once

#include "base/error.h"
#include "base/units.h"
#include "text/encoding/merge_list.h"

namespace caravan {

/// tokenizer.json and vocab.json, which are read as a stream.
inline constexpr Bytes max_tokenizer_json_size = mebibytes(256);
/// One string of theirs, of which the parser holds several copies.
inline constexpr Bytes max_tokenizer_json_string = mebibytes(8);
/// The files that are read whole: tokenizer.model, merges.txt.
inline constexpr Bytes max_tokenizer_file_size = mebibytes(32);
/// A config, a chat template, or tokenizer.json without its vocabulary and merges.
inline constexpr Bytes max_tokenizer_settings_size = mebibytes(16);

/// Fails at the limit on merges, before more of them take memory.
inline void add_merge(std::string_view pair, const std::string& source, StringList& pairs) {
  if (pairs.size() == max_merge_count) {
    fail("{} has more than the limit of {} merges. Download it again.", source, max_merge_count);
  }
  pairs.push_back(pair);
}

}  // namespace caravan
