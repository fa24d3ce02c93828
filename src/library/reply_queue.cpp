#include "library/reply_queue.h"

namespace caravan {

template <class Change>
void ReplyQueue::update(const Change& change) {
  const std::lock_guard lock(mutex_);
  change();
  changed_.notify_one();
}

GenerationListener ReplyQueue::progress_listener() {
  return {.on_text = [queue = shared_from_this()](std::string_view text) {
    queue->update([&] { queue->pieces_.emplace_back(text); });
  }};
}

RequestListener<Generation> ReplyQueue::end_listener() {
  const std::shared_ptr<ReplyQueue> queue = shared_from_this();
  const auto on_done = [queue](Generation result) {
    queue->update([&] { queue->result_ = std::move(result); });
  };
  const auto on_error = [queue](const Error& error) {
    queue->update([&] { queue->error_ = error; });
  };
  return {.on_done = on_done, .on_error = on_error};
}

std::optional<std::string> ReplyQueue::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !pieces_.empty() || result_ || error_; });
  if (pieces_.empty()) return std::nullopt;
  std::string piece = std::move(pieces_.front());
  pieces_.pop_front();
  return piece;
}

const Generation& ReplyQueue::result() const {
  if (error_) throw Error(*error_);
  return *result_;
}

}  // namespace caravan
