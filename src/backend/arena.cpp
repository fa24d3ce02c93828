#include "backend/arena.h"

#include <cstring>

#include "program/streaming.h"

namespace caravan {

Arena::Arena(Assignment assignment, Layout layout, const std::string& stream_folder)
    : assignment_(std::move(assignment)),
      layout_(std::move(layout)),
      memory_(layout_.total(), Mapping::Sharing::alone) {
  if (layout_.stream_file_bytes.count > 0) {
    file_ = std::make_unique<StreamFile>(stream_folder, layout_.stream_file_bytes);
  }
}

std::optional<uint64_t> Arena::block_in_file(const Piece& piece, uint32_t block) const {
  return streamed_offset(assignment_, layout_, piece.weight, piece.matrix, block);
}

std::byte* Arena::block_in_memory(const Piece& piece, uint32_t block) const {
  if (block_in_file(piece, block)) return nullptr;
  return data() + weight_offset(assignment_, layout_, piece.weight, piece.matrix, block);
}

void Arena::write_packed(const Piece& piece, const std::byte* packed) {
  const uint64_t size = held_block_bytes((*assignment_.program)[piece.weight]);
  for (uint32_t block = piece.blocks.begin; block < piece.blocks.end; ++block, packed += size) {
    if (const std::optional<uint64_t> offset = block_in_file(piece, block)) {
      file_->write(*offset, {packed, packed + size});
    } else {
      std::memcpy(block_in_memory(piece, block), packed, size);
    }
  }
}

void Arena::read_packed(const Piece& piece, std::byte* packed) const {
  const uint64_t size = held_block_bytes((*assignment_.program)[piece.weight]);
  for (uint32_t block = piece.blocks.begin; block < piece.blocks.end; ++block, packed += size) {
    if (const std::optional<uint64_t> offset = block_in_file(piece, block)) {
      file_->read(*offset, {packed, packed + size});
    } else {
      std::memcpy(packed, block_in_memory(piece, block), size);
    }
  }
}

}  // namespace caravan
