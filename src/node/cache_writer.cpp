#include "node/cache_writer.h"

#include "os/mapping.h"

namespace caravan {

CacheWriter::CacheWriter(WeightCache& cache, const PieceGrid& grid, const WeightStore& store)
    : cache_(cache), grid_(grid), store_(store) {}

CacheWriter::~CacheWriter() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void CacheWriter::add(uint32_t piece, ContentHash hash, bool new_to_cache) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back({hash, piece, new_to_cache});
  changed_.notify_all();
}

void CacheWriter::start() {
  const std::lock_guard lock(mutex_);
  writing_ = true;
  started_ = true;
  thread_.add([this] {
    try {
      write_all();
    } catch (const std::exception&) {
      // The job does without a cache, but nobody must wait for it.
      const std::lock_guard failed(mutex_);
      started_ = false;
      changed_.notify_all();
    }
  });
}

bool CacheWriter::catch_up(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience,
                           [this] { return !started_ || (waiting_.empty() && !writing_); });
}

template <class Attempt>
void CacheWriter::persist(const Attempt& attempt) {
  while (!stopping_ && !attempt()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void CacheWriter::write_all() {
  const Bytes size = largest_piece(grid_.program());
  const Mapping buffer(size, Mapping::Sharing::alone);
  persist([this] { return cache_.try_trim(); });
  while (true) {
    std::unique_lock lock(mutex_);
    writing_ = false;
    changed_.notify_all();
    changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (stopping_) return;
    const Waiting next = waiting_.front();
    waiting_.pop_front();
    writing_ = true;
    lock.unlock();
    write(next, {buffer.data(), static_cast<size_t>(size.count)});
  }
}

void CacheWriter::write(const Waiting& waiting, std::span<std::byte> buffer) {
  const Piece piece = grid_[waiting.piece];
  const WeightCache::Key key{waiting.hash, held_block_bytes(grid_.program()[piece.weight])};
  const BlockSet blocks = blocks_held(store_.assignment(), piece);
  if (!waiting.new_to_cache && (blocks & ~cache_.listed(key)) == 0) return;
  const Range run = extent_of(blocks);
  store_.read_packed(grid_.part(piece, run), &buffer[run.begin * key.block_bytes]);
  persist([&] { return cache_.try_write(key, blocks, buffer); });
}

}  // namespace caravan
