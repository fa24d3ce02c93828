#pragma once

#include "node/cache_folder.h"
#include "node/options.h"
#include "node/piece_hash.h"
#include "os/disk.h"
#include "program/piece_grid.h"

namespace caravan {

/// A worker's packed weights on its disk: a file for each piece of the grid, with those of its
/// blocks that the worker ever held. Each block has a checksum, so a file that is damaged, or cut
/// short by a kill or a full disk, only lacks blocks. Nothing here fails: a cache that is no use is
/// empty.
class WeightCache {
 public:
  /// A piece, as far as the cache knows it. In a buffer, its block `i` lies at `i · block_bytes`.
  struct Key {
    ContentHash hash;
    uint64_t block_bytes;
  };

  /// Make one for each load, since it never deletes what it has used.
  explicit WeightCache(const NodeOptions& options);

  CacheFolder& folder() { return folder_; }

  /// Returns those of the blocks that it found intact. Any number of threads may call it at once.
  BlockSet read(const Key& key, BlockSet wanted, std::span<std::byte> buffer) const;
  /// The blocks that it has, unless they are damaged.
  BlockSet listed(const Key& key) const;

  /// Deletes what is beyond the limit. False if another process is changing the cache: try again.
  bool try_trim();
  /// Adds blocks, if there is room, and may overwrite the rest of `buffer`. It follows `try_trim`
  /// on the same thread, and returns as that does.
  bool try_write(const Key& key, BlockSet blocks, std::span<std::byte> buffer);

 private:
  CacheFolder folder_;
  bool memory_is_short_;
  WriteBehind written_;
};

bool has_weight_cache(const NodeOptions& options);

/// For a worker's owner: where its cache is and how full, or why it keeps nothing.
std::string describe_cache(const NodeOptions& options);

}  // namespace caravan
