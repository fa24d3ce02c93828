#pragma once

#include <string>
#include <string_view>

#include "text/tokenizer.h"

// Refusals of a prompt that is far too long, at a cost that follows the context and not the prompt:
// ever longer starts of it are tokenized. One that passes may still be too long.

namespace caravan {

void refuse_vast_text(std::string_view text, const Tokenizer& tokenizer, uint32_t context);
/// Leaves a pipe unread, and a missing file for its reader to name.
void refuse_vast_file(const std::string& path, const Tokenizer& tokenizer, uint32_t context);

}  // namespace caravan
