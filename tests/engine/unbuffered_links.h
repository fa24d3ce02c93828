#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "comm/transport.h"

namespace caravan {

/// The least that a Transport may do, between threads: nothing is buffered, so a send is finished
/// only when its receive is posted. If all nodes wait at once, they fail rather than hang.
class UnbufferedLinks {
 public:
  class End final : public Transport {
   public:
    End(UnbufferedLinks& links, Rank rank) : links_(links), rank_(rank) {}

    Rank rank() const override { return rank_; }
    uint32_t node_count() const override { return links_.ends_.size(); }
    std::string name(Rank node) const override { return fmt::format("node {}", index_of(node)); }
    Bytes memory() const override { return {}; }
    void check() override {}
    Mark mark() const override { return {posted_}; }

    void post_send(Rank to, std::span<const std::byte> data) override {
      if (data.empty()) return;
      ++writes;
      bytes += data.size();
      links_.post({rank_, to, rank_, posted_++, data, nullptr});
    }
    void post_receive(Rank from, std::span<std::byte> data) override {
      if (!data.empty()) links_.post({from, rank_, rank_, posted_++, data, data.data()});
    }
    bool advance(Mark mark) override {
      const std::lock_guard lock(links_.mutex_);
      return links_.finished(rank_, mark);
    }
    void wait_until(Mark mark) override { links_.wait(rank_, mark); }

    uint64_t writes = 0;
    uint64_t bytes = 0;

   private:
    UnbufferedLinks& links_;
    Rank rank_;
    uint64_t posted_ = 0;
  };

  explicit UnbufferedLinks(uint32_t nodes) {
    pending_.reserve(size_t{2} * nodes * nodes * Transport::max_posted);
    ends_.reserve(nodes);
    while (ends_.size() < nodes) ends_.emplace_back(*this, rank_at(ends_.size()));
  }

  End& end(Rank rank) { return ends_[index_of(rank)]; }

  /// All waits fail from now on, and no posted bytes are touched again.
  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  struct Transfer {
    Rank from;
    Rank to;
    Rank owner;
    uint64_t number;
    std::span<const std::byte> data;
    std::byte* target;  ///< Null for a send.
  };

  void post(const Transfer& transfer) {
    const std::lock_guard lock(mutex_);
    if (closed_) fail_as(ErrorKind::node_lost, "the links are closed.");
    const auto other = std::ranges::find_if(pending_, [&](const Transfer& posted) {
      return posted.from == transfer.from && posted.to == transfer.to &&
             posted.owner != transfer.owner;
    });
    if (other == pending_.end()) return pending_.push_back(transfer);
    ensure(other->data.size() == transfer.data.size(), "a send meets a receive of its length");
    const bool sends = transfer.target == nullptr;
    std::ranges::copy(sends ? transfer.data : other->data, sends ? other->target : transfer.target);
    pending_.erase(other);
    stuck_ = 0;
    ++changes_;
    changed_.notify_all();
  }

  bool finished(Rank rank, Transport::Mark mark) const {
    return std::ranges::none_of(pending_, [&](const Transfer& transfer) {
      return transfer.owner == rank && mark.covers(transfer.number);
    });
  }

  void wait(Rank rank, Transport::Mark mark) {
    std::unique_lock lock(mutex_);
    while (!finished(rank, mark)) {
      if (++stuck_ == ends_.size()) {
        closed_ = true;
        changed_.notify_all();
      }
      changed_.wait(lock, [this, seen = changes_] { return closed_ || changes_ != seen; });
      if (closed_) fail_as(ErrorKind::node_lost, "the links are closed, or all nodes wait.");
    }
  }

  std::vector<End> ends_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Transfer> pending_;
  size_t stuck_ = 0;
  uint64_t changes_ = 0;
  bool closed_ = false;
};

}  // namespace caravan
