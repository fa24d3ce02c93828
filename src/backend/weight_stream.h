#pragma once

#include "backend/arena.h"
#include "backend/busiest_experts.h"
#include "backend/read_ring.h"
#include "base/function_ref.h"

namespace caravan {

/// Supplies the tiles of the Projects whose weights are streamed. It reads ahead of them, from one
/// Step into the next, as far as it knows what they need: up to the next choice of experts.
class WeightStream {
 public:
  /// Tiles of one matrix, the region's stride apart. They stay until the call returns.
  using Multiply = FunctionRef<void(uint32_t matrix, Range tiles, const std::byte* first)>;

  /// The arena must stream, and outlive it.
  explicit WeightStream(const Arena& arena);

  /// Passes all of the node's tiles to `multiply`, for each of `matrices` in turn. Those ascend,
  /// and a dense matrix is number 0. Allocates nothing.
  void supply(const Project& project, std::span<const uint16_t> matrices, Multiply multiply);

 private:
  /// A streamed Project.
  struct Source {
    const Project* project;
    std::byte* kept;
    uint64_t stride;
    Range in_memory;  ///< For a dense matrix.
    Range in_file;
    uint32_t tiles_per_read;
    BusiestExperts experts;
    /// Whether it has the latest choice of experts to multiply, and to ask the ring for.
    bool is_chosen = false;
    bool is_due = false;

    Range read_from(uint32_t tile) const {
      return {tile, std::min(tile + tiles_per_read, in_file.end)};
    }
    std::byte* place(uint32_t number) const { return kept + stride * in_file.size() * number; }
  };

  /// How far the ring has been asked.
  struct Cursor {
    size_t source = 0;
    size_t matrix = 0;  ///< Counted among those that are used.
    uint32_t tiles = 0;
  };

  size_t arrive_at(const Project& project);
  void choose(size_t first, std::span<const uint16_t> experts);
  void read_ahead();
  void supply_expert(Source& source, uint32_t expert, Multiply multiply);
  void supply_from_file(const Source& source, uint32_t matrix, std::byte* copy, Multiply multiply);

  const Arena& arena_;
  std::vector<Source> sources_;
  size_t expected_ = 0;
  std::vector<uint16_t> chosen_;
  Cursor cursor_;
  ReadRing ring_;
};

}  // namespace caravan
