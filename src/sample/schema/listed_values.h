#pragma once

#include <span>
#include <string>

#include "sample/schema/schema.h"

namespace caravan::grammar {

/// A schema that allows just these values, which `keyword` (enum or const) lists at `path`.
const Schema* listed_values(std::span<const Json> values, const std::string& path,
                            const std::string& keyword, SchemaStore& store);

}  // namespace caravan::grammar
