#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "comm/mpi/link.h"
#include "comm/stream_transport.h"

namespace caravan {

/// The ranks of one launch, from its start to its end, and the Transport of its one job.
///
/// MPI itself never tells a frozen rank from a slow one, so a thread exchanges heartbeats with all
/// ranks. Rank 0 leads: it says whether there is a job, hears the others' failures as errors of its
/// Transport, and gives them their exit status.
class MpiWorld final : public StreamTransport {
 public:
  explicit MpiWorld(const MpiLibrary& library);
  ~MpiWorld() override { stop_heart(); }

  Bytes memory() const override;
  void wait_until(Mark mark) override;
  void check() override;

  /// On rank 0, at most once.
  void begin_job(std::chrono::milliseconds peer_timeout);
  /// On the others. Throws if rank 0 ends without a job.
  void await_job();
  /// On the others. It is dropped if rank 0 has ended or has heard from this rank already.
  void report(const Error& failure);

  /// Ends MPI on all ranks together, and returns the status that rank 0 gave. Throws if a rank is
  /// lost: then only `abort` is left.
  int finish(int status);
  [[noreturn]] void abort(int status);

 private:
  using Clock = std::chrono::steady_clock;

  struct OtherRank {
    Rank rank;
    std::unique_ptr<MpiLink> link;
    Clock::duration silence{};
    std::optional<Error> loss;
  };

  size_t write_some(Rank to, std::span<const std::byte> data) override;
  size_t read_some(Rank from, std::span<std::byte> data) override;
  void sleep() override;
  void nap() const;

  void beat(const std::stop_token& stop);
  void stop_heart();
  void await_status();
  void part();

  // These need the lock.
  OtherRank& other(Rank node);
  template <class Use>
  void use_link(OtherRank& peer, const Use& use);
  void tend();
  void hear(const OtherRank& peer, const MpiNotice& notice);
  void lose(OtherRank& peer, const std::string& cause);
  void tell_leader(const Error& failure, Rank at_fault, bool link_broken);
  void set_timeout(std::chrono::milliseconds timeout);
  bool flushed();
  Clock::duration heartbeat_interval() const;

  const MpiLibrary& library_;
  Clock::time_point last_movement_ = Clock::now();

  std::mutex mutex_;  ///< For MPI, and all below.
  std::vector<OtherRank> others_;
  /// Generous until the job's own is known.
  std::chrono::milliseconds timeout_ = std::chrono::seconds(30);
  Clock::time_point last_look_ = Clock::now();
  Clock::time_point next_heartbeat_;
  bool job_begun_ = false;
  bool reported_ = false;
  bool sends_wait_ = false;
  std::optional<int> status_;
  std::optional<Error> trouble_;  ///< What the Transport throws.
  std::optional<Error> first_loss_;
  std::condition_variable_any wake_;
  std::jthread heart_;
};

}  // namespace caravan
