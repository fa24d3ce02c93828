#pragma once

#include <array>

#include "engine/piece_hashes.h"
#include "formats/checkpoint.h"
#include "node/held_weights.h"
#include "node/load_messages.h"
#include "node/loading_memory.h"
#include "node/piece_buffers.h"

namespace caravan {

/// Blocks of a piece that a node has yet to get.
struct Lack {
  uint32_t piece;
  Rank node;
  BlockSet blocks;
};

/// Brings pieces from the checkpoint to the nodes that lack them. Each piece is read once for all
/// of them. Threads read, hash and pack the next ones while the caller offers and sends earlier
/// ones.
class Feeder {
 public:
  /// Hears that a node has got, or found by itself, so many bytes.
  using OnFed = std::function<void(Rank node, Bytes size)>;

  /// `hashes` is null unless some node, as `uses_hashes` says for each, does.
  Feeder(const Checkpoint& checkpoint, Transport& transport, HeldWeights& own, PieceHashes* hashes,
         std::vector<bool> uses_hashes, uint32_t threads, OnFed on_fed);

  /// Serves all nodes at the same time, and reorders `lacks`. A worker must have heard the hashes
  /// that were known before.
  void feed(std::span<Lack> lacks);

 private:
  struct Delivery {
    Lack lack;
    bool is_offered = false;
    BlockSet answer = 0;
  };

  /// A piece on its way, with all that must stay in place while it is.
  struct Parcel {
    uint32_t piece = 0;
    bool is_hashed = false;
    std::vector<Delivery> deliveries;
    PieceNotice offer{};
    PieceNotice delivery{};
    std::optional<Transport::Mark> posted;
  };

  /// When each of the last sends to a node will be over.
  struct Outbox {
    std::array<Transport::Mark, Transport::max_posted> marks{};
    uint64_t count = 0;
  };

  void start_reading(uint64_t turn, std::span<const Lack> lacks);
  void read(const Parcel& parcel, std::span<std::byte> buffer);
  void offer(uint64_t turn);
  void deliver(uint64_t turn);
  void post(Parcel& parcel, Rank to, std::span<const std::byte> bytes);
  void await_transfers(Parcel& parcel);
  Parcel& parcel_of(uint64_t turn) { return parcels_[turn % parcels_.size()]; }

  const Checkpoint& checkpoint_;
  Transport& transport_;
  HeldWeights& own_;
  const PieceGrid& grid_;
  PieceHashes* hashes_;
  std::vector<bool> uses_hashes_;
  OnFed on_fed_;
  SendingDepths depths_;
  std::vector<Parcel> parcels_;
  std::vector<Outbox> outboxes_;
  PieceBuffers buffers_;
};

}  // namespace caravan
