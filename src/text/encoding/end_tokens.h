#pragma once

#include <vector>

#include "text/encoding/token_table.h"

namespace caravan {

/// The tokens that end an answer in the well-known chat formats. Files often name only the end of
/// the text, and a model would talk on past the end of its turn.
std::vector<TokenId> find_end_tokens(const TokenTable& tokens);

}  // namespace caravan
