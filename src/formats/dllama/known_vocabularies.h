#pragma once

#include "text/vocabulary.h"

namespace caravan::dllama {

/// Supplies what a `.t` file leaves out, by recognising its tokens: the kind of tokenizer, its
/// splitting pattern, which tokens are special, and for old files the chat template. Also undoes
/// the spellings of the different converters.
Vocabulary complete_vocabulary(Vocabulary stored);

}  // namespace caravan::dllama
