#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "engine/service.h"

namespace caravan {

/// Carries one reply from a Service's thread, which must not wait, to the caller's, which may. It
/// holds no more than a context's worth of text.
class ReplyQueue : public std::enable_shared_from_this<ReplyQueue> {
 public:
  /// Both keep the queue alive.
  GenerationListener progress_listener();
  RequestListener<Generation> end_listener();

  /// Waits for the next piece of text. Nothing once the request has ended and all were taken.
  std::optional<std::string> next();
  /// After that: the result. Throws the request's Error, if it had one.
  const Generation& result() const;

 private:
  template <class Change>
  void update(const Change& change);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> pieces_;
  std::optional<Generation> result_;
  std::optional<Error> error_;
};

}  // namespace caravan
