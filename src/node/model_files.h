#pragma once

#include <optional>

#include "base/function_ref.h"
#include "formats/open.h"
#include "formats/origin.h"
#include "program/pieces.h"

namespace caravan {

/// All zeros, but for the path, if there is no such file.
FileStamp stamp_file(const std::string& path);

/// Opens a model on a disk, with its `origin`. `on_opened` sees it before it is quantized.
Checkpoint open_stamped(const ModelLocation& location, const std::string& quantize,
                        bool random_weights, FunctionRef<void(const Checkpoint&)> on_opened);

/// This machine's model at another's origin, if there is one with the Program's shapes and types.
/// Its weights may still differ, unless the origins' files are equal.
std::optional<Checkpoint> open_alike(const Origin& origin, const Program& program);

/// Fills `stored` with a piece's `size` bytes. Any number of threads may do so at once.
void read_piece(const Checkpoint& checkpoint, const Program& program, const Piece& piece,
                std::span<std::byte> stored);

}  // namespace caravan
