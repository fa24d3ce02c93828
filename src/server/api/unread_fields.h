#pragma once

#include "server/api/fields.h"

namespace caravan {

/// Throws a 400 for a field that other servers know, whose value would change the answer, and which
/// nothing has asked for. Returns the names that nobody knows, fit for a header.
std::string check_unread_fields(const RequestFields& fields);

}  // namespace caravan
