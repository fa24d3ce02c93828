#include "comm/mpi/world.h"

#include <algorithm>

#include "os/interrupt.h"

namespace caravan {
namespace {

// About as long as an exchange takes between ranks that are both waiting.
constexpr std::chrono::microseconds flush_patience{200};

// Below the size at which MPI over TCP first asks the receiver, and smaller among many ranks.
size_t chunk_bytes_among(uint32_t ranks) {
  return std::clamp<size_t>(kibibytes(256).count / ranks, kibibytes(4).count, kibibytes(32).count);
}

}  // namespace

MpiWorld::MpiWorld(const MpiLibrary& library)
    : StreamTransport(library.rank(), library.names()), library_(library) {
  library.calls().make_slots(static_cast<int>(node_count()) * MpiLink::slot_count);
  for (uint32_t node = 0; node < node_count(); ++node) {
    if (rank_at(node) == rank()) continue;
    others_.push_back({rank_at(node), std::make_unique<MpiLink>(library, rank_at(node),
                                                                chunk_bytes_among(node_count()))});
  }
  heart_ = std::jthread([this](const std::stop_token& stop) { beat(stop); });
}

Bytes MpiWorld::memory() const {
  Bytes total = mebibytes(4);  // MPI's pools grow with the first messages.
  for (const OtherRank& peer : others_) total += peer.link->memory();
  return total;
}

MpiWorld::OtherRank& MpiWorld::other(Rank node) {
  return others_[index_of(node) - (node > rank() ? 1 : 0)];
}

template <class Use>
void MpiWorld::use_link(OtherRank& peer, const Use& use) {
  try {
    if (!peer.loss) use(*peer.link);
  } catch (const Error& error) {
    lose(peer, error.what());
  }
}

size_t MpiWorld::write_some(Rank to, std::span<const std::byte> data) {
  const std::lock_guard lock(mutex_);
  size_t count = 0;
  use_link(other(to), [&](MpiLink& link) { count = link.write(data); });
  if (count > 0) last_movement_ = Clock::now();
  return count;
}

size_t MpiWorld::read_some(Rank from, std::span<std::byte> data) {
  const std::lock_guard lock(mutex_);
  size_t count = 0;
  use_link(other(from), [&](MpiLink& link) { count = link.read(data); });
  if (count > 0) last_movement_ = Clock::now();
  return count;
}

bool MpiWorld::flushed() {
  bool all = true;
  for (OtherRank& peer : others_) use_link(peer, [&](MpiLink& link) { all &= link.flushed(); });
  return all;
}

// MPI moves a large message only while it is called, and the caller is about to compute. If the
// peer is not ready soon, the heart sees to the rest.
void MpiWorld::wait_until(Mark mark) {
  StreamTransport::wait_until(mark);
  const std::lock_guard lock(mutex_);
  for (const auto limit = Clock::now() + flush_patience; !sends_wait_ && !flushed();) {
    sends_wait_ = Clock::now() > limit;
    if (sends_wait_) wake_.notify_one();
    std::this_thread::yield();
  }
  if (Clock::now() >= next_heartbeat_) tend();  // The heart may not get the lock in a busy job.
  if (trouble_) throw Error(*trouble_);
}

void MpiWorld::check() {
  throw_if_interrupted();
  const std::lock_guard lock(mutex_);
  tend();
  if (trouble_) throw Error(*trouble_);
}

void MpiWorld::sleep() {
  check();
  nap();
}

// MPI has nothing to sleep on. Naps that grow with the wait add little to it, and cost little.
void MpiWorld::nap() const {
  std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - last_movement_) / 32,
                                                          std::chrono::microseconds(50),
                                                          std::chrono::milliseconds(10)));
}

MpiWorld::Clock::duration MpiWorld::heartbeat_interval() const {
  return std::min<Clock::duration>(timeout_ / 8, std::chrono::milliseconds(250));
}

void MpiWorld::beat(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (Clock::now() >= next_heartbeat_) tend();
    const bool pumping = sends_wait_ = sends_wait_ && !flushed();
    const auto until = pumping ? Clock::now() + flush_patience : next_heartbeat_;
    wake_.wait_until(lock, stop, until, [&] { return sends_wait_ != pumping; });
  }
}

void MpiWorld::stop_heart() {
  heart_.request_stop();
  if (heart_.joinable()) heart_.join();
}

void MpiWorld::tend() {
  const auto now = Clock::now();
  // While this rank was itself stopped, as with a suspended job, the others were not silent.
  const auto elapsed = std::min(now - std::exchange(last_look_, now), 2 * heartbeat_interval());
  const bool due = now >= next_heartbeat_;
  if (due) next_heartbeat_ = now + heartbeat_interval();
  MpiNotice notice;
  for (OtherRank& peer : others_) {
    use_link(peer, [&](MpiLink& link) {
      if (due) link.notify({});
      if (!link.peer_ended()) peer.silence += elapsed;
      for (; link.take_notice(notice); peer.silence = {}) hear(peer, notice);
      if (peer.silence > timeout_) {
        lose(peer, fmt::format("{} heard nothing from it for {:g} s. Check its host and its link, "
                               "or raise --peer-timeout",
                               name(rank()), std::chrono::duration<double>(timeout_).count()));
      }
    });
  }
}

void MpiWorld::hear(const OtherRank& peer, const MpiNotice& notice) {
  if (notice.kind == MpiNotice::Kind::begin) {
    job_begun_ = true;
    set_timeout(std::chrono::milliseconds(notice.value));
  } else if (notice.kind == MpiNotice::Kind::failure) {
    const Error failure(notice.error, notice.text.data(), name(rank_at(notice.value)));
    if (!trouble_) trouble_ = failure;
    if (notice.link_broken && !first_loss_) first_loss_ = failure;
  } else if (notice.kind == MpiNotice::Kind::end && peer.rank == Rank::coordinator) {
    status_ = notice.value;
    if (!trouble_) trouble_ = Error(ErrorKind::node_lost, "the job is over.");
  }
}

void MpiWorld::lose(OtherRank& peer, const std::string& cause) {
  const Error loss(ErrorKind::node_lost, fmt::format("{} is lost: {}.", name(peer.rank), cause),
                   name(peer.rank));
  peer.loss = loss;
  if (!trouble_) trouble_ = loss;
  if (!first_loss_) first_loss_ = loss;
  if (rank() != Rank::coordinator) tell_leader(loss, peer.rank, true);
}

void MpiWorld::tell_leader(const Error& failure, Rank at_fault, bool link_broken) {
  if (std::exchange(reported_, true) || status_) return;
  MpiNotice notice{MpiNotice::Kind::failure, link_broken, failure.kind(), index_of(at_fault)};
  std::string_view(failure.what()).copy(notice.text.data(), notice.text.size() - 1);
  use_link(other(Rank::coordinator), [&](MpiLink& link) { link.notify(notice); });
}

void MpiWorld::set_timeout(std::chrono::milliseconds timeout) {
  timeout_ = timeout;
  next_heartbeat_ = {};
  for (OtherRank& peer : others_) peer.silence = {};
  sends_wait_ = true;  // Has the heart look at its new pace.
  wake_.notify_one();
}

void MpiWorld::begin_job(std::chrono::milliseconds peer_timeout) {
  const std::lock_guard lock(mutex_);
  ensure(!std::exchange(job_begun_, true), "one launch runs one job");
  set_timeout(peer_timeout);
  const MpiNotice notice{.kind = MpiNotice::Kind::begin,
                         .value = static_cast<uint32_t>(peer_timeout.count())};
  for (OtherRank& peer : others_) use_link(peer, [&](MpiLink& link) { link.notify(notice); });
}

void MpiWorld::await_job() {
  while (true) {
    sleep();
    const std::lock_guard lock(mutex_);
    if (job_begun_) return;
  }
}

void MpiWorld::report(const Error& failure) {
  // A signal that reached only this rank is a loss to the job.
  const bool interrupted = failure.kind() == ErrorKind::interrupted;
  const Error named(interrupted ? ErrorKind::node_lost : failure.kind(),
                    fmt::format("{}: {}", name(rank()), failure.what()));
  const std::lock_guard lock(mutex_);
  tell_leader(named, rank(), false);
}

void MpiWorld::await_status() {
  for (;; nap()) {
    const std::lock_guard lock(mutex_);
    tend();
    if (status_) return;
    if (const auto& loss = other(Rank::coordinator).loss) throw Error(*loss);
  }
}

// MPI may end only when every message has been received.
void MpiWorld::part() {
  const MpiNotice end{.kind = MpiNotice::Kind::end, .value = static_cast<uint32_t>(*status_)};
  for (OtherRank& peer : others_) use_link(peer, [&](MpiLink& link) { link.notify(end); });
  last_movement_ = Clock::now();
  // Another rank may have a long step to finish, but its heart beats meanwhile.
  constexpr std::chrono::seconds patience{120};
  for (bool parted = false; !parted; nap()) {
    tend();
    parted = true;
    for (OtherRank& peer : others_) {
      use_link(peer, [&](MpiLink& link) {
        if (link.drain()) return;
        parted = false;
        if (Clock::now() - last_movement_ > patience) lose(peer, "it did not end with the job");
      });
    }
    if (first_loss_) throw Error(*first_loss_);
  }
}

int MpiWorld::finish(int status) {
  if (rank() != Rank::coordinator) await_status();
  stop_heart();
  if (rank() == Rank::coordinator) {
    if (first_loss_) throw Error(*first_loss_);
    status_ = status;
  }
  part();
  library_.finish(*status_);
  return *status_;
}

void MpiWorld::abort(int status) {
  stop_heart();
  library_.abort(status);
}

}  // namespace caravan
