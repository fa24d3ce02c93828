#pragma once

#include <functional>
#include <list>
#include <thread>

#include "comm/tcp/opening.h"
#include "comm/tcp/worker_job.h"

namespace caravan::tcp {

/// The thread behind a worker's port. It opens connections, many at once and each within limits,
/// answers their requests, and tends the current job's control link.
class Reception {
 public:
  /// The socket and `tls` must outlive it. `log` is called on the thread.
  Reception(int listener, const Tls& tls, std::function<void(const std::string&)> log);
  ~Reception();

  /// The job that has been accepted, if there is one within this time.
  std::shared_ptr<WorkerJob> next_job(Duration most);

 private:
  struct Caller {
    Opening opening;
    std::string host;
    Clock::time_point arrived = Clock::now();
    std::optional<Clock::time_point> asked;
  };

  void run();
  void admit_callers();
  /// Each says whether it is done with the caller.
  bool attend(Caller& caller);
  bool answer(Caller& caller);
  bool answer_if_busy(Caller& caller, const Join* join);
  void attach(Caller& caller, const Attach& link);
  void begin_job(Caller& caller, const Join& join);
  bool job_lasts() const { return job_ && !job_->ending(); }
  void log_refusal(const Caller& caller, const std::string& cause);

  int listener_;
  const Tls& tls_;
  std::function<void(const std::string&)> log_;
  Bell stop_;

  // The thread's own.
  std::list<Caller> callers_;
  std::shared_ptr<WorkerJob> job_;
  bool accepting_ = true;
  Clock::time_point log_minute_end_;
  uint32_t refusals_this_minute_ = 0;

  std::mutex mutex_;
  std::shared_ptr<WorkerJob> accepted_;
  Bell job_accepted_;

  std::thread thread_;
};

}  // namespace caravan::tcp
