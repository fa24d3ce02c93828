#include "engine/feeder.h"

#include <algorithm>

#include "node/model_files.h"

namespace caravan {
namespace {

// Where each piece's lacks start, in an order that takes all nodes through their shares at one
// pace: in the file's order, a stage of a pipeline would wait until those before it had everything.
// A piece goes with the first node that lacks it.
std::vector<uint32_t> feeding_order(std::span<const Lack> lacks, uint32_t node_count) {
  std::vector<std::pair<float, uint32_t>> pieces;
  std::vector<uint32_t> counts(node_count);
  for (uint32_t i = 0; i < lacks.size(); ++i) {
    if (i > 0 && lacks[i].piece == lacks[i - 1].piece) continue;
    pieces.emplace_back(counts[index_of(lacks[i].node)]++, i);
  }
  for (auto& [progress, start] : pieces) {
    progress /= static_cast<float>(counts[index_of(lacks[start].node)]);
  }
  std::ranges::sort(pieces);
  std::vector<uint32_t> starts;
  starts.reserve(pieces.size());
  for (const auto& piece : pieces) starts.push_back(piece.second);
  return starts;
}

}  // namespace

Feeder::Feeder(const Checkpoint& checkpoint, Transport& transport, HeldWeights& own,
               PieceHashes* hashes, std::vector<bool> uses_hashes, uint32_t threads, OnFed on_fed)
    : checkpoint_(checkpoint),
      transport_(transport),
      own_(own),
      grid_(own.grid()),
      hashes_(hashes),
      uses_hashes_(std::move(uses_hashes)),
      on_fed_(std::move(on_fed)),
      depths_(threads, transport.node_count()),
      parcels_(depths_.total()),
      outboxes_(transport.node_count()),
      buffers_(transport, largest_piece(grid_.program()), depths_.total(), threads) {}

void Feeder::feed(std::span<Lack> lacks) {
  std::ranges::sort(lacks, {}, [](const Lack& lack) { return std::pair(lack.piece, lack.node); });
  const std::vector<uint32_t> order = feeding_order(lacks, transport_.node_count());
  const uint64_t offer_lag = depths_.reading - 1;
  const uint64_t delivery_lag = offer_lag + depths_.offered;
  for (uint64_t turn = 0; turn < order.size() + delivery_lag; ++turn) {
    if (turn < order.size()) start_reading(turn, lacks.subspan(order[turn]));
    if (turn >= offer_lag && turn - offer_lag < order.size()) offer(turn - offer_lag);
    if (turn >= delivery_lag) deliver(turn - delivery_lag);
  }
  for (Parcel& parcel : parcels_) await_transfers(parcel);
}

void Feeder::start_reading(uint64_t turn, std::span<const Lack> lacks) {
  Parcel& parcel = parcel_of(turn);
  await_transfers(parcel);
  parcel.piece = lacks.front().piece;
  parcel.is_hashed = false;
  parcel.deliveries.clear();
  for (const Lack& lack : lacks) {
    if (lack.piece != parcel.piece) break;
    const bool uses_hash = uses_hashes_[index_of(lack.node)];
    parcel.is_hashed |= uses_hash;
    parcel.deliveries.push_back(
        {lack, uses_hash && !(*hashes_)[parcel.piece].known(), lack.blocks});
  }
  buffers_.start(turn, [this, &parcel, turn] { read(parcel, buffers_[turn]); });
}

void Feeder::read(const Parcel& parcel, std::span<std::byte> buffer) {
  const Piece piece = grid_[parcel.piece];
  BlockSet wanted = parcel.is_hashed ? block_set({0, piece.blocks.size()}) : 0;
  for (const Delivery& delivery : parcel.deliveries) wanted |= delivery.lack.blocks;
  const std::span<std::byte> stored = grid_.stored_part(piece, extent_of(wanted), buffer);
  read_piece(checkpoint_, grid_.program(), grid_.part(piece, extent_of(wanted)), stored);
  if (parcel.is_hashed) {
    const ContentHash hash = hash_piece(grid_.program()[piece.weight], stored);
    ContentHash& known = (*hashes_)[parcel.piece];
    if (known.known() && known != hash) {
      fail("{} changed while it was in use, or its disk is failing. Copy it again, then retry.",
           checkpoint_.source);
    }
    known = hash;
  }
  const Lack& first = parcel.deliveries.front().lack;
  if (first.node == Rank::coordinator) own_.load(parcel.piece, first.blocks, buffer);
}

void Feeder::offer(uint64_t turn) {
  buffers_.await(turn);
  Parcel& parcel = parcel_of(turn);
  const ContentHash hash = parcel.is_hashed ? (*hashes_)[parcel.piece] : ContentHash{};
  parcel.offer = {PieceNotice::Kind::offer, parcel.piece, hash};
  parcel.delivery = {PieceNotice::Kind::delivery, parcel.piece, hash};
  for (Delivery& delivery : parcel.deliveries) {
    if (!delivery.is_offered) continue;
    post(parcel, delivery.lack.node, bytes_in_place(parcel.offer));
    transport_.post_receive(delivery.lack.node, bytes_in_place(delivery.answer));
    parcel.posted = transport_.mark();
  }
}

void Feeder::deliver(uint64_t turn) {
  Parcel& parcel = parcel_of(turn);
  await_transfers(parcel);
  const Piece piece = grid_[parcel.piece];
  for (const Delivery& delivery : parcel.deliveries) {
    const Rank node = delivery.lack.node;
    if ((delivery.answer & ~delivery.lack.blocks) != 0) {
      fail("{} asked for weights that are not its own. Run one version on all nodes.",
           transport_.name(node));
    }
    if (node != Rank::coordinator && delivery.answer != 0) {
      post(parcel, node, bytes_in_place(parcel.delivery));
      for_each_run(delivery.answer, [&](Range run) {
        post(parcel, node, grid_.stored_part(piece, run, buffers_[turn]));
      });
    }
    on_fed_(node, grid_.size_of(piece, delivery.lack.blocks));
  }
}

void Feeder::post(Parcel& parcel, Rank to, std::span<const std::byte> bytes) {
  Outbox& outbox = outboxes_[index_of(to)];
  Transport::Mark& oldest = outbox.marks[outbox.count % outbox.marks.size()];
  if (outbox.count++ >= outbox.marks.size()) transport_.wait_until(oldest);
  transport_.post_send(to, bytes);
  parcel.posted = oldest = transport_.mark();
}

void Feeder::await_transfers(Parcel& parcel) {
  if (parcel.posted) transport_.wait_until(*parcel.posted);
  parcel.posted.reset();
}

}  // namespace caravan
