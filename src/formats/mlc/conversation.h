#pragma once

#include "formats/settings.h"
#include "text/tokenizer.h"

namespace caravan::mlc {

/// `tokenizer`, with the chat template and the stops of the `conv_template` in `config`: an object,
/// or in older folders a name. If that name is unknown, the tokenizer's own template stays.
Tokenizer with_conversation(const Tokenizer& tokenizer, const Settings& config);

}  // namespace caravan::mlc
