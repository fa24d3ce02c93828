#pragma once

#include <mutex>
#include <thread>

#include "comm/tcp/control_link.h"

namespace caravan::tcp {

/// What a coordinator's workers have in common.
struct JobTerms {
  Tls tls;
  uint64_t job = 0;
  Duration peer_timeout;
  std::vector<std::string> names;  ///< By seat.
  Bell news;                       ///< Rings when any worker's View changes.
};

/// A standing worker, as its coordinator sees it. A thread keeps the control link, and dials while
/// there is none.
class RemoteWorker {
 public:
  struct View {
    uint32_t stay = 0;  ///< A new number each time that it joins; 0 while it is absent.
    Endpoint address;
    uint32_t failed_dials = 0;
    std::optional<Error> refusal;  ///< Why the last dial failed.
    std::optional<Error> loss;     ///< Why its last stay ended.
    uint32_t roll_call = 0;        ///< The last that it has answered.
    uint32_t linked_epoch = 0;
    LinkBroken broken;  ///< Its latest report.
  };

  RemoteWorker(Endpoint endpoint, uint32_t seat, JobTerms& terms);
  ~RemoteWorker();

  View view() const;
  uint32_t stay() const;
  /// The seats that it has reached, on a `Reach`, since the last call.
  std::vector<uint32_t> take_reached();

  /// Both do nothing while it is absent.
  void send(const Message& message);
  void call(uint32_t roll_call);
  /// Ends its stay.
  void dismiss(const Error& loss);
  /// Has it dialled now, not after the usual pause.
  void hurry() { wake_.ring(); }

 private:
  void run();
  /// Throws Error.
  void join();
  void stay_until_lost();
  void hear(const Message& message);
  void pause(Duration duration, bool may_hurry);
  const std::string& name() const { return terms_.names[seat_]; }

  Endpoint endpoint_;
  uint32_t seat_;
  JobTerms& terms_;
  Bell stop_;
  Bell wake_;

  mutable std::mutex mutex_;
  View view_;
  uint32_t stays_ = 0;
  std::vector<uint32_t> reached_;
  std::optional<ControlLink> link_;  ///< Only the thread makes and ends it.

  std::thread thread_;
};

}  // namespace caravan::tcp
