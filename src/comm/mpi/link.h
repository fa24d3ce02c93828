#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/error.h"
#include "comm/mpi/library.h"

namespace caravan {

/// What ranks tell each other beside the job's own bytes.
struct MpiNotice {
  enum class Kind : uint8_t { heartbeat, begin, failure, end };

  Kind kind = Kind::heartbeat;
  bool link_broken = false;       ///< For `failure`: the ranks cannot part in order.
  ErrorKind error{};              ///< For `failure`.
  uint32_t value = 0;             ///< The timeout in ms, the rank at fault or the exit status.
  uint64_t messages = 0;          ///< For `end`: how many the stream had.
  std::array<char, 1000> text{};  ///< For `failure`.
};

/// A stream of bytes and one of notices, to and from one other rank. Nothing blocks or allocates.
///
/// Bytes pass through buffers of its own, since MPI cannot take a send back and would go on using
/// a caller's memory after an error has freed it. Calls throw MPI's errors.
class MpiLink {
 public:
  static constexpr int slot_count = 14;

  MpiLink(const MpiLibrary& library, Rank peer, size_t chunk_bytes);
  MpiLink(const MpiLink&) = delete;
  MpiLink& operator=(const MpiLink&) = delete;

  /// With what MPI may hold of messages that came early.
  Bytes memory() const;

  size_t write(std::span<const std::byte> data);
  size_t read(std::span<std::byte> data);
  /// Whether MPI needs no more calls to deliver what was written.
  bool flushed();

  /// Each kind but the heartbeat at most once; nothing follows `end`.
  void notify(const MpiNotice& notice);
  /// False if none has come.
  bool take_notice(MpiNotice& notice);
  bool peer_ended() const { return peer_ended_; }

  /// After `end` was sent: drops what the peer still sends, and says whether all is over.
  bool drain();

 private:
  static constexpr int chunks = 4;
  /// MPI would queue any number of small messages for a slow reader. So after this many comes an
  /// empty one that must be confirmed before the next such is sent.
  static constexpr uint64_t chunks_between_fences = 8;
  enum Slot : int { sends = 0, receives = 4, notices_out = 8, notice_in = 12, fence = 13 };

  std::byte* chunk(int slot) { return &buffers_[slot * chunk_bytes_]; }
  bool is_free(int slot, int* size = nullptr);
  void send(int slot, int tag, const void* data, size_t size);
  void receive(int slot, int tag, void* data, size_t capacity);
  bool fetch();
  void consume(size_t count);

  const MpiLibrary& library_;
  int peer_;
  size_t chunk_bytes_;
  std::vector<std::byte> buffers_;
  std::array<bool, slot_count> busy_{};
  uint64_t chunks_sent_ = 0;
  uint64_t fences_sent_ = 0;
  uint64_t messages_read_ = 0;
  std::span<const std::byte> unread_;
  std::array<MpiNotice, 4> notices_out_;
  MpiNotice notice_in_;
  bool ended_ = false;
  bool peer_ended_ = false;
};

}  // namespace caravan
