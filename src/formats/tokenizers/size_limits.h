#pragma once

#include "base/units.h"

namespace caravan {

/// tokenizer.json and vocab.json, which are read as a stream.
inline constexpr Bytes max_tokenizer_json_size = mebibytes(256);
/// The files that are read whole: tokenizer.model, merges.txt.
inline constexpr Bytes max_tokenizer_file_size = mebibytes(64);
/// A config, a chat template, or tokenizer.json without its vocabulary and merges.
inline constexpr Bytes max_tokenizer_settings_size = mebibytes(16);

}  // namespace caravan
