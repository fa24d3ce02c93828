#pragma once

#include <atomic>
#include <chrono>

#include "backend/weight_store.h"
#include "node/weight_cache.h"
#include "os/task_queue.h"

namespace caravan {

/// Copies loaded pieces from a node's memory into its cache, on a thread of its own. They stay in
/// memory anyway, so it needs no buffers and may fall any way behind: a slow disk never slows the
/// link. Its destructor drops what is not written yet.
class CacheWriter {
 public:
  /// All three must outlive it. Nothing is written or deleted before `start`.
  CacheWriter(WeightCache& cache, const PieceGrid& grid, const WeightStore& store);
  CacheWriter(const CacheWriter&) = delete;
  CacheWriter& operator=(const CacheWriter&) = delete;
  ~CacheWriter();

  /// For a piece of which the node has all its blocks. Unless they are `new_to_cache`, it first
  /// looks whether the cache lists them. Any thread may call it.
  void add(uint32_t piece, ContentHash hash, bool new_to_cache);
  void start();
  /// True when all is written, and false after `patience`.
  bool catch_up(std::chrono::milliseconds patience);

 private:
  struct Waiting {
    ContentHash hash;
    uint32_t piece;
    bool new_to_cache;
  };

  void write_all();
  void write(const Waiting& waiting, std::span<std::byte> buffer);
  template <class Attempt>
  void persist(const Attempt& attempt);

  WeightCache& cache_;
  const PieceGrid& grid_;
  const WeightStore& store_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Waiting> waiting_;
  bool started_ = false;
  bool writing_ = false;
  std::atomic<bool> stopping_ = false;
  TaskQueue thread_{1};
};

}  // namespace caravan
