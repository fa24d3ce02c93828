#include "backend/weight_stream.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <random>

#include "program/streaming.h"
#include "support/expect_error.h"
#include "support/small_program.h"

namespace {
std::atomic<bool> disk_loses_a_write = false;
}  // namespace

// Takes the place of the C library's.
extern "C" int sync_file_range(int fd, off64_t offset, off64_t count, unsigned int flags) {
  if (!disk_loses_a_write.exchange(false)) {
    return static_cast<int>(::syscall(SYS_sync_file_range, fd, offset, count, flags));
  }
  errno = EIO;
  return -1;
}

namespace caravan {
namespace {

// Each tile is filled with its weight, its matrix and its block.
class StreamedArena {
 public:
  /// `part` is of the weights that can be streamed, and says how many stay in memory.
  explicit StreamedArena(double part) : arena_(arena_keeping(part)) {
    const Assignment& share = arena_.assignment();
    for (uint32_t id = 0; id < share.program->weights.size(); ++id) {
      for (const Piece& piece : pieces_of(share, WeightId{id})) {
        std::vector<std::byte> packed;
        for (uint32_t block = piece.blocks.begin; block < piece.blocks.end; ++block) {
          const std::vector<std::byte> tile = content(piece.weight, piece.matrix, block);
          packed.insert(packed.end(), tile.begin(), tile.end());
        }
        arena_.write_packed(piece, packed.data());
      }
    }
  }

  /// The first `count` streamed Projects of a Step. Returns how many experts came from the disk.
  uint32_t step(std::span<const uint16_t> experts, size_t count = SIZE_MAX) {
    uint32_t reads = 0;
    for (const Operation& operation : arena_.assignment().program->operations) {
      const auto* project = std::get_if<Project>(&operation);
      if (project == nullptr || !region(*project).streamed) continue;
      if (count-- == 0) break;
      const std::array<uint16_t, 1> dense{};
      const uint32_t from_disk = check(*project, project->routing ? experts : dense);
      if (project->routing) reads += from_disk;
    }
    return reads;
  }

 private:
  static Arena arena_keeping(double part) {
    const auto program = small_program({.width = 192, .hidden = 2048, .type = WeightType::q4_0});
    Assignment share{program, cut_program(*program, std::array{1.0, 2.0}), rank_at(1),
                     Capacity{64, 1, 8, 1, CacheType::f16}};
    const Bytes least = least_weight_memory(share);
    const auto rest = static_cast<double>(lay_out(share, {1}).weight_bytes.count - least.count);
    share.weight_memory = least + Bytes{static_cast<uint64_t>(part * rest)};
    return {share, lay_out(share, {1})};
  }

  std::vector<std::byte> content(WeightId id, uint32_t matrix, uint32_t block) const {
    const std::array mark{static_cast<uint32_t>(id), matrix, block};
    std::vector<std::byte> tile(held_block_bytes((*arena_.assignment().program)[id]));
    for (size_t i = 0; i < tile.size(); ++i) tile[i] = std::byte(mark.at(i % 3));
    return tile;
  }

  const WeightRegion& region(const Project& project) const {
    return arena_.layout().weights[static_cast<size_t>(project.linear.matrix)];
  }

  uint32_t check(const Project& project, std::span<const uint16_t> matrices) {
    const Assignment& share = arena_.assignment();
    const Range held = share.held((*share.program)[project.linear.matrix]);
    const std::byte* ring_end =
        arena_.data() + StreamRing::slots * arena_.layout().ring.slot_bytes();
    uint32_t seen = 0;
    uint32_t from_disk = 0;
    stream_.supply(project, matrices, [&](uint32_t matrix, Range tiles, const std::byte* first) {
      if (tiles.begin == held.begin && first < ring_end) ++from_disk;
      for (uint32_t block = tiles.begin; block < tiles.end; ++block, ++seen) {
        ASSERT_EQ(matrix, matrices[seen / held.size()]);
        ASSERT_EQ(block, held.begin + seen % held.size());
        std::vector<std::byte> expected = content(project.linear.matrix, matrix, block);
        if (project.up) {
          const std::vector<std::byte> up = content(project.up->matrix, matrix, block);
          expected.insert(expected.end(), up.begin(), up.end());
        }
        ASSERT_TRUE(std::equal(expected.begin(), expected.end(),
                               first + (block - tiles.begin) * region(project).stride_bytes));
      }
    });
    EXPECT_EQ(seen, held.size() * matrices.size());
    return from_disk;
  }

  Arena arena_;
  WeightStream stream_{arena_};
};

TEST(WeightStream, SuppliesEachTileOnceAndInOrderWhereverStepsEnd) {
  std::mt19937 random(5);
  for (const double part : {0.0, 0.1, 0.5, 0.9}) {
    StreamedArena arena(part);
    for (int step = 0; step < 8; ++step) {
      std::vector<uint16_t> experts;
      const uint32_t chosen = 1 + random() % 15;
      for (uint16_t expert = 0; expert < 4; ++expert) {
        if ((chosen >> expert & 1) != 0) experts.push_back(expert);
      }
      arena.step(experts, random() % 2 == 0 ? random() % 8 : SIZE_MAX);
    }
  }
}

TEST(WeightStream, KeepsTheBusiestExpert) {
  StreamedArena arena(0.6);
  using Experts = std::vector<uint16_t>;
  EXPECT_EQ(arena.step(Experts{0, 1, 2}), 6U);
  for (int step = 0; step < 4; ++step) arena.step(Experts{3});
  for (uint16_t rare = 0; rare < 3; ++rare) arena.step(Experts{rare});
  EXPECT_EQ(arena.step(Experts{3}), 0U);
}

TEST(WeightStream, AFileThatShrinksFailsEveryStep) {
  const std::array<uint16_t, 2> experts{0, 3};
  StreamedArena arena(0);
  arena.step(experts);
  // It has no other name.
  for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (!std::filesystem::read_symlink(open).filename().string().starts_with("streamed-")) continue;
    std::filesystem::resize_file(open, std::filesystem::file_size(open) / 2 + 1);
  }
  for (int step = 0; step < 3; ++step) {
    EXPECT_TRUE(fails_with([&] { arena.step(experts); }, {"streamed weights", "shrunk"}));
  }
}

TEST(StreamFile, AWriteThatTheDiskLosesFailsAllThatFollows) {
  StreamFile file({}, {StreamRing::sector});
  alignas(StreamRing::sector) std::array<std::byte, StreamRing::sector> sector{};
  file.write(0, sector);
  disk_loses_a_write = true;
  EXPECT_EQ(file.read_sectors(0, sector), EIO);
  EXPECT_TRUE(fails_with([&] { file.read(0, sector); }, {"streamed weights", "Check the disk"}));
  EXPECT_TRUE(fails_with([&] { file.write(0, sector); }, {"streamed weights"}));
}

}  // namespace
}  // namespace caravan
