#pragma once

#include <map>
#include <mutex>

#include "comm/cluster.h"
#include "comm/tcp/control_link.h"
#include "comm/tcp/tcp_transport.h"

namespace caravan::tcp {

/// One job on a standing worker. Two threads share it: the listener's, which tends its control link
/// and brings it the links that others dial, and the one that computes.
class WorkerJob final : public Membership, Overseer {
 public:
  /// `next_job` has rung while a later job waits for the computing thread.
  WorkerJob(const Join& terms, std::string coordinator, std::unique_ptr<Channel> control,
            const Tls& tls, const Bell& next_job);

  const Join& terms() const { return terms_; }
  const std::string& coordinator() const { return coordinator_; }
  Duration peer_timeout() const { return Duration{terms_.peer_timeout_ms}; }
  /// Empty while it lasts; then why it has ended, as a sentence.
  std::optional<std::string> ending() const;
  /// The first reason counts.
  void end(const std::string& reason);

  // The listener's side.

  /// Adds what it waits for, and returns how soon it is due anyway; nothing once its link is gone.
  std::optional<Duration> tend(std::vector<pollfd>& wishes);
  void attach(const Attach& link, std::unique_ptr<Channel> channel);

  // The computing side.

  Transport* next() override;
  bool has_spare_time() const override;
  /// Tells the coordinator, if the job still lasts, and closes the data links.
  void leave(const Farewell& farewell);

 private:
  struct Arrival {
    uint32_t epoch = 0;
    std::unique_ptr<Channel> channel;
  };

  struct Trial {
    Reach order;
    Descriptor socket;
  };

  const Bell& bell() const override { return news_; }
  void check_plan() override;
  [[noreturn]] void report_broken_link(Rank peer, const std::string& cause) override;

  void hear(const Message& message);
  void end_locked(const std::string& reason);
  void tend_trials(std::vector<pollfd>& wishes);
  std::optional<LinkOrder> await_order();
  void link(const LinkOrder& order);
  bool collect_arrivals(const LinkOrder& order, Channels& channels);
  void send(const Message& message);

  const Join terms_;
  const std::string coordinator_;
  const Tls& tls_;
  const Bell& next_job_;
  Bell news_;

  mutable std::mutex mutex_;
  std::optional<ControlLink> control_;
  std::optional<std::string> ending_;
  LinkOrder order_;
  std::map<Rank, Arrival> arrivals_;
  std::map<uint32_t, Trial> trials_;

  // The computing thread's own.
  uint32_t epoch_ = 0;
  bool plan_ended_ = false;
  std::optional<TcpTransport> transport_;
};

}  // namespace caravan::tcp
