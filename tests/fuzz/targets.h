#pragma once

// Each target takes any bytes. It may refuse them with an Error; all else is a finding.

#include <string>
#include <string_view>
#include <vector>

#include "formats/open.h"
#include "text/tokenizer.h"

namespace caravan::fuzz {

inline constexpr int tool_syntax_count = 7;

void models(std::string_view input);
void tokenizers(std::string_view input);
void templates(std::string_view input);
void grammars(std::string_view input);
void schemas(std::string_view input);
void replies(std::string_view input);
void requests(std::string_view input);
void wire(std::string_view input);

/// Valid inputs of `wire`, which only the program itself can write.
std::vector<std::string> wire_seeds();

/// Takes from `text` what stands before the next mark, or all of it, and drops the mark.
std::string_view take_until(std::string_view& text, std::string_view mark);
/// The same with `%%%%` as the mark.
std::string_view take_part(std::string_view& input);

/// Reads parts as files. A part's first line is a name, a space and a count of zeros that follow
/// its content, which stand for weights. The location is the first file, or with no name the
/// folder.
ModelLocation files_of(std::string_view input);

/// One token for each byte, and an end token.
Tokenizer byte_tokenizer();

}  // namespace caravan::fuzz
