#pragma once

#include "sample/schema/schema.h"

namespace caravan::grammar {

/// A schema that holds just where `schema` does not. Fails, naming the keyword, if there is none.
const Schema* negation_of(const Schema& schema, SchemaStore& store);

/// The same, but worked out only when it is needed, as a recursive schema requires.
const Schema* deferred_negation(const Schema* schema, SchemaStore& store);

}  // namespace caravan::grammar
