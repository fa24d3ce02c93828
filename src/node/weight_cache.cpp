#include "node/weight_cache.h"

#include <array>

#include "os/resources.h"

namespace caravan {
namespace {

// The number is the version of this format and of the layout of tiles.
constexpr const char* weights_subfolder = "/weights-1";

// A file is this, and then the blocks whose checksums are not 0, end to end.
using BlockChecksums = std::array<uint64_t, max_piece_blocks>;

// The seed keeps a block from passing under another name or in another place.
uint64_t block_checksum(const WeightCache::Key& key, uint32_t block,
                        std::span<const std::byte> buffer) {
  const auto bytes = buffer.subspan(block * key.block_bytes, key.block_bytes);
  return hash_bytes(bytes, key.hash.low + block).low | 1;
}

BlockSet read_checksums(const Descriptor& file, BlockChecksums& checksums) {
  if (!file || !read_at(file.number(), 0, std::as_writable_bytes(std::span(checksums)))) return 0;
  BlockSet present = 0;
  for (uint32_t block = 0; block < max_piece_blocks; ++block) {
    if (checksums[block] != 0) present |= BlockSet{1} << block;
  }
  return present;
}

uint64_t offset_in_file(const WeightCache::Key& key, BlockSet present, uint32_t block) {
  return sizeof(BlockChecksums) + std::popcount(present & block_set({0, block})) * key.block_bytes;
}

std::span<std::byte> run_in_buffer(const WeightCache::Key& key, Range run,
                                   std::span<std::byte> buffer) {
  return buffer.subspan(run.begin * key.block_bytes, run.size() * key.block_bytes);
}

}  // namespace

// Below a gigabyte or two, cached pages would only push out those of the programs.
WeightCache::WeightCache(const NodeOptions& options)
    : folder_(options.cache_folder + weights_subfolder, options.cache_size),
      memory_is_short_(usable_memory() < mebibytes(2048)) {}

BlockSet WeightCache::read(const Key& key, BlockSet wanted, std::span<std::byte> buffer) const {
  const Descriptor file = folder_.open(key.hash.text());
  BlockChecksums checksums{};
  const BlockSet present = read_checksums(file, checksums);
  const uint32_t room = std::min<uint64_t>(buffer.size() / key.block_bytes, max_piece_blocks);
  BlockSet intact = 0;
  for_each_run(present & wanted & block_set({0, room}), [&](Range run) {
    // What a short read leaves out fails its checksum.
    read_at(file.number(), offset_in_file(key, present, run.begin),
            run_in_buffer(key, run, buffer));
    for (uint32_t block = run.begin; block < run.end; ++block) {
      if (block_checksum(key, block, buffer) == checksums[block]) intact |= BlockSet{1} << block;
    }
  });
  if (file && memory_is_short_) drop_file_pages(file.number());
  return intact;
}

BlockSet WeightCache::listed(const Key& key) const {
  BlockChecksums checksums{};
  return read_checksums(folder_.open(key.hash.text()), checksums);
}

bool WeightCache::try_trim() {
  if (!folder_.fault().empty()) return true;
  const CacheFolder::Turn turn(folder_);
  if (turn) folder_.take_stock(turn);
  return static_cast<bool>(turn);
}

bool WeightCache::try_write(const Key& key, BlockSet blocks, std::span<std::byte> buffer) {
  if (!folder_.fault().empty()) return true;
  Descriptor file;
  Bytes size;
  {
    const CacheFolder::Turn turn(folder_);
    if (!turn) return false;
    blocks |= read(key, ~blocks, buffer);
    size = {offset_in_file(key, blocks, max_piece_blocks)};
    file = folder_.replace(turn, key.hash.text(), size);
    if (!file) return true;
    BlockChecksums checksums{};
    bool written = true;
    for_each_run(blocks, [&](Range run) {
      for (uint32_t i = run.begin; i < run.end; ++i) checksums[i] = block_checksum(key, i, buffer);
      written = written && write_at(file.number(), offset_in_file(key, blocks, run.begin),
                                    run_in_buffer(key, run, buffer));
    });
    if (written) write_at(file.number(), 0, std::as_bytes(std::span(checksums)));
  }
  written_.add(std::move(file), size);
  return true;
}

bool has_weight_cache(const NodeOptions& options) {
  return options.caches_weights && !options.cache_folder.empty() && options.cache_size != Bytes{};
}

std::string describe_cache(const NodeOptions& options) {
  if (!has_weight_cache(options)) return "weights are not cached";
  WeightCache cache(options);
  CacheFolder& folder = cache.folder();
  if (!folder.fault().empty()) {
    return fmt::format(
        "weights are not cached, since {} cannot be written: {}. Name another folder with "
        "--cache-dir.",
        folder.path(), folder.fault());
  }
  const CacheFolder::Usage usage = folder.measure();
  return fmt::format("weights are cached in {}: {} of at most {}{}", folder.path(),
                     to_string(usage.used), to_string(usage.limit),
                     folder.is_in_memory() ? ", which count as memory" : "");
}

}  // namespace caravan
