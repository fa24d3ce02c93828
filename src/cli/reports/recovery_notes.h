#pragma once

#include "engine/engine.h"

namespace caravan {

/// Tells the user of a loss in one line, and shows progress until the answer goes on.
RecoveryListener recovery_notes();

}  // namespace caravan
