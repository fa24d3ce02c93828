#include "backend/read_ring.h"

namespace caravan {
namespace {

// So that the disk has the next read queued when it finishes one.
constexpr uint32_t reading_threads = 4;

}  // namespace

ReadRing::ReadRing(const StreamFile& file, StreamRing ring, std::byte* memory)
    : file_(file), ring_(ring), memory_(memory), threads_(reading_threads) {
  for (uint32_t i = 0; i < reading_threads; ++i) threads_.add([this] { serve(); });
}

ReadRing::~ReadRing() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  was_asked_.notify_all();
}

std::byte* ReadRing::slot(uint64_t number) const {
  return memory_ + number % StreamRing::slots * ring_.slot_bytes();
}

void ReadRing::ask(uint64_t offset, uint64_t size) {
  {
    const std::lock_guard lock(mutex_);
    reads_[asked_++ % StreamRing::slots] = {offset, size};
  }
  was_asked_.notify_one();
}

const ReadRing::Read& ReadRing::await(uint64_t number) {
  const Read& read = reads_[number % StreamRing::slots];
  std::unique_lock lock(mutex_);
  was_read_.wait(lock, [&] { return read.result.has_value(); });
  return read;
}

const std::byte* ReadRing::oldest() {
  ensure(released_ < asked_, "streamed tiles were asked for before they are used");
  const Read& read = await(released_);
  if (read.result != 0) file_.fail_to_read(*read.result);
  return slot(released_) + read.offset % StreamRing::sector;
}

void ReadRing::clear() {
  {
    const std::lock_guard lock(mutex_);
    asked_ = started_;
  }
  for (; released_ < asked_; ++released_) await(released_);
}

void ReadRing::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    was_asked_.wait(lock, [this] { return stopping_ || started_ < asked_; });
    if (stopping_) return;
    const uint64_t number = started_++;
    Read& read = reads_[number % StreamRing::slots];
    const uint64_t before = read.offset % StreamRing::sector;
    const std::span out(slot(number), round_up(before + read.size, StreamRing::sector));
    lock.unlock();
    const int result = file_.read_sectors(read.offset - before, out);
    lock.lock();
    read.result = result;
    was_read_.notify_one();
  }
}

}  // namespace caravan
