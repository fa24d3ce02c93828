#include "node/piece_buffers.h"

namespace caravan {

PieceBuffers::PieceBuffers(Transport& transport, Bytes size, uint32_t count, uint32_t threads)
    : transport_(transport),
      size_(size.count),
      memory_({size.count * count}, Mapping::Sharing::alone),
      tasks_(count),
      threads_(threads) {}

std::span<std::byte> PieceBuffers::operator[](uint64_t turn) const {
  return {memory_.data() + turn % tasks_.size() * size_, size_};
}

void PieceBuffers::start(uint64_t turn, std::function<void()> task) {
  tasks_[turn % tasks_.size()] = threads_.add(std::move(task));
}

void PieceBuffers::await(uint64_t turn) {
  std::future<void>& task = tasks_[turn % tasks_.size()];
  if (!task.valid()) return;
  // Less than it takes a gigabit link to drain a socket's buffer.
  while (task.wait_for(std::chrono::milliseconds(2)) == std::future_status::timeout) {
    transport_.advance(transport_.mark());
    transport_.check();
  }
  task.get();
}

void PieceBuffers::await_all() {
  for (size_t turn = 0; turn < tasks_.size(); ++turn) await(turn);
}

}  // namespace caravan
