#pragma once

#include "cli/options.h"

namespace caravan {

inline constexpr Bytes max_text_file_size = mebibytes(256);

struct Prompt {
  std::string text;
  std::vector<TokenId> tokens;
};

enum class FileReading {
  byte_for_byte,
  as_text,  ///< Without a byte-order mark, and converted from UTF-16.
};

/// Reads, renders and tokenizes what the options name.
Prompt make_prompt(const PromptOptions& options, const Tokenizer& tokenizer, FileReading reading);

}  // namespace caravan
