#pragma once

#include <string_view>

#include "base/function_ref.h"
#include "formats/settings.h"
#include "text/encoding/definition.h"

namespace caravan {

/// Reads a tokenizer.json's `normalizer`, `pre_tokenizer`, `post_processor` and `decoder`.
TextPipeline read_json_pipeline(const Settings& root);

/// Visits the objects in the list at `key`, which may be absent.
void for_each_listed(const Settings& parent, std::string_view key,
                     FunctionRef<void(const Settings&)> visit);

}  // namespace caravan
