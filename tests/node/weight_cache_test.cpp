#include "node/weight_cache.h"

#include <gtest/gtest.h>

#include <random>

#include "base/mix.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

namespace fs = std::filesystem;

class CachedWeights : public testing::Test {
 protected:
  static constexpr uint64_t block_bytes = 1000;
  static constexpr BlockSet all = 0xFF;

  static WeightCache::Key key(uint32_t piece) { return {{mix64(piece), piece + 1}, block_bytes}; }

  static std::vector<std::byte> content(uint32_t piece) {
    std::vector<std::byte> bytes(8 * block_bytes);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = std::byte(mix64(piece << 20 | i));
    return bytes;
  }

  // By the times of its files, a minute after the last.
  WeightCache& next_load() {
    std::error_code no_folder;
    for (const auto& file : fs::directory_iterator(folder(), no_folder)) {
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::minutes(1));
    }
    EXPECT_TRUE(cache.emplace(options).try_trim());
    return *cache;
  }

  static void write(WeightCache& to, uint32_t piece, BlockSet blocks = all) {
    std::vector<std::byte> bytes = content(piece);
    for_each_run(all & ~blocks, [&](Range run) {
      std::fill_n(&bytes[run.begin * block_bytes], run.size() * block_bytes, std::byte{});
    });
    EXPECT_TRUE(to.try_write(key(piece), blocks, bytes));
  }

  // Also checks that what it finds is right.
  static BlockSet found(const WeightCache& in, uint32_t piece, BlockSet wanted = all) {
    const std::vector<std::byte> expected = content(piece);
    std::vector<std::byte> bytes(expected.size());
    const BlockSet blocks = in.read(key(piece), wanted, bytes);
    for_each_run(blocks, [&](Range run) {
      EXPECT_TRUE(std::equal(bytes.data() + run.begin * block_bytes,
                             bytes.data() + run.end * block_bytes,
                             expected.data() + run.begin * block_bytes));
    });
    return blocks;
  }

  std::string folder() const { return scratch.path_of("made/here/weights-1"); }
  std::string file_of(uint32_t piece) const { return folder() + "/" + key(piece).hash.text(); }

  uint32_t pieces_on_disk() const {
    uint32_t count = 0;
    for (uint32_t piece = 0; piece < 100; ++piece) count += fs::exists(file_of(piece)) ? 1 : 0;
    return count;
  }

  // A piece takes 8,512 bytes, which are three blocks of a usual disk.
  void limit_to(uint32_t pieces) { options.cache_size = kibibytes(uint64_t{12} * pieces); }

  const ScratchFolder scratch;
  NodeOptions options{.cache_folder = scratch.path_of("made/here"), .caches_weights = true};
  std::optional<WeightCache> cache;
};

TEST_F(CachedWeights, HoldEveryBlockThatWasEverWritten) {
  std::mt19937 random(1);
  std::array<BlockSet, 4> written{};
  for (int turn = 0; turn < 40; ++turn) {
    const uint32_t piece = random() % written.size();
    const BlockSet blocks = BlockSet{3} << random() % 7;
    write(next_load(), piece, blocks);
    written.at(piece) |= blocks;
    const BlockSet wanted = random() & all;
    EXPECT_EQ(found(*cache, piece, wanted), written.at(piece) & wanted);
    EXPECT_EQ(cache->listed(key(piece)), written.at(piece));
  }
}

TEST_F(CachedWeights, LoseOnlyTheBlockWithAChangedByteAndMendIt) {
  write(next_load(), 1);
  std::fstream(file_of(1)).seekp(512 + 2 * block_bytes + 17).put(~char(content(1)[2017]));
  EXPECT_EQ(found(*cache, 1), all & ~BlockSet{4});
  write(*cache, 1, 4);
  EXPECT_EQ(found(*cache, 1), all);
}

TEST_F(CachedWeights, GiveNothingWrongFromAFileCutAnywhere) {
  write(next_load(), 1);
  for (int64_t size = 8511; size >= 0; size -= 243) {
    fs::resize_file(file_of(1), size);
    const auto whole = static_cast<uint32_t>(std::max<int64_t>(size - 512, 0) / block_bytes);
    EXPECT_EQ(found(*cache, 1), block_set({0, whole})) << size;
  }
}

TEST_F(CachedWeights, IgnoreAFileUnderAnothersName) {
  write(next_load(), 1);
  fs::rename(file_of(1), file_of(2));
  EXPECT_EQ(found(*cache, 2), 0U);
}

TEST_F(CachedWeights, GoLeastRecentlyUsedFirstAndLeaveOtherFilesAlone) {
  limit_to(3);
  const std::string foreign = scratch.write("made/here/weights-1/notes.txt", "mine");
  for (const uint32_t piece : {0, 1, 2}) write(next_load(), piece);
  EXPECT_EQ(found(next_load(), 0), all);
  write(next_load(), 3);
  EXPECT_FALSE(fs::exists(file_of(1)));
  EXPECT_EQ(pieces_on_disk(), 3U);
  limit_to(1);
  EXPECT_EQ(found(next_load(), 3), all);
  EXPECT_EQ(pieces_on_disk(), 1U);
  EXPECT_TRUE(fs::exists(foreign));
}

TEST_F(CachedWeights, FromBeforeTheClockWasSetBackGoFirstAndStillServe) {
  limit_to(3);
  for (const uint32_t piece : {0, 1, 2}) write(next_load(), piece);
  for (const uint32_t piece : {1, 2}) {
    fs::last_write_time(file_of(piece),
                        fs::last_write_time(file_of(piece)) + std::chrono::days(400));
  }
  EXPECT_EQ(found(next_load(), 2), all);
  write(*cache, 3);
  EXPECT_FALSE(fs::exists(file_of(1)));
  for (const uint32_t piece : {0, 2, 3}) EXPECT_EQ(found(*cache, piece), all);
}

TEST_F(CachedWeights, KeepAPartOfAShareThatExceedsTheLimit) {
  limit_to(4);
  for (const uint32_t expected : {0, 4, 4}) {
    next_load();
    uint32_t hits = 0;
    for (uint32_t piece = 0; piece < 10; ++piece) {
      if (found(*cache, piece) == all) {
        ++hits;
      } else {
        write(*cache, piece);
      }
    }
    EXPECT_EQ(hits, expected);
  }
}

TEST_F(CachedWeights, StayWithinOneLimitForTwoWorkersWhoTakeTurns) {
  limit_to(5);
  WeightCache other(options);
  ASSERT_TRUE(other.try_trim());
  next_load();
  for (uint32_t piece = 0; piece < 10; ++piece) write(piece % 2 == 0 ? other : *cache, piece);
  EXPECT_EQ(pieces_on_disk(), 5U);
  const CacheFolder::Turn turn(other.folder());
  EXPECT_FALSE(cache->try_trim());
}

TEST_F(CachedWeights, AreNoneWhereNothingCanBeWrittenAndTheOwnerIsTold) {
  options.cache_folder = scratch.write("a file", "") + "/cache";
  write(next_load(), 1);
  EXPECT_EQ(found(*cache, 1), 0U);
  EXPECT_NE(describe_cache(options).find("cannot be written: Not a directory"), std::string::npos);
}

}  // namespace
}  // namespace caravan
