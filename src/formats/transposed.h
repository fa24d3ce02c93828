#pragma once

#include <memory>

#include "base/byte_source.h"
#include "formats/tensor.h"

namespace caravan {

/// `shape`, of a float type, with each matrix's columns lying end to end in `file`. Fails if the
/// file is too short. Each read visits every column, so ask for many rows at a time.
Tensor transposed_tensor(Tensor shape, std::shared_ptr<const ByteSource> file, uint64_t offset);

}  // namespace caravan
