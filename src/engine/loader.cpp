#include "engine/loader.h"

#include <algorithm>
#include <chrono>

#include "engine/feeder.h"
#include "os/resources.h"

namespace caravan {
namespace {

// What a node searches between two reports: long against a round trip, short for a progress bar.
constexpr size_t pieces_per_search = 32;

// One plan's loading, after the terms.
class Loading {
 public:
  Loading(const Checkpoint& checkpoint, const Plan& plan, Transport& transport, Node& node,
          HeldWeights& own, PieceHashes* hashes, std::vector<bool> uses_hashes, uint32_t threads,
          const LoadProgress& progress)
      : transport_(transport),
        messenger_(transport),
        own_(own),
        hashes_(hashes),
        progress_(progress),
        feeder_(checkpoint, transport, own, hashes, std::move(uses_hashes), threads,
                [this, &node](Rank rank, Bytes size) {
                  if (rank == Rank::coordinator) node.count_loaded(size);
                  advance(size);
                }) {
    size_t listed = 0;
    Assignment assignment = plan.assignment(Rank::coordinator);
    for (uint32_t rank = 0; rank < transport.node_count(); ++rank) {
      assignment.rank = rank_at(rank);
      Share& share = shares_.emplace_back(Share{assignment, own.grid().pieces_held(assignment)});
      for (const uint32_t index : share.pieces) total_ += size_held(share, index);
      searches_ = std::max(searches_, ceil_div(share.pieces.size(), pieces_per_search));
      listed += share.pieces.size();
    }
    lacks_.reserve(listed);
  }

  void run() {
    bool workers_are_busy = false;
    for (size_t search = 0; search < searches_; ++search) {
      for (const Share& share : workers()) ask(share, batch_of(share, search));
      // While they read their disks the coordinator reads its own. Otherwise its rows wait for the
      // time when the link is busy, and for the pieces that it shares with others to be read
      // anyway.
      const size_t first_own = lacks_.size();
      for (const uint32_t index : batch_of(shares_[0], search)) {
        note(shares_[0], index, own_.missing(index));
      }
      if (workers_are_busy) {
        feeder_.feed(std::span(lacks_).subspan(first_own));
        lacks_.resize(first_own);
      }
      const size_t lacks_before = lacks_.size();
      size_t asked = 0;
      for (const Share& share : workers()) asked += hear(share, batch_of(share, search));
      workers_are_busy = 2 * (lacks_.size() - lacks_before) < asked;
    }
    feeder_.feed(lacks_);
  }

 private:
  struct Share {
    Assignment assignment;
    std::vector<uint32_t> pieces;
  };

  std::span<const Share> workers() const { return std::span(shares_).subspan(1); }

  std::span<const uint32_t> batch_of(const Share& share, size_t search) const {
    const auto start = [&](uint64_t number) {
      return share.pieces.data() + ceil_div(share.pieces.size() * number, searches_);
    };
    return {start(search), start(search + 1)};
  }

  void ask(const Share& share, std::span<const uint32_t> batch) {
    std::vector<ContentHash> known;
    for (const uint32_t index : batch) {
      known.push_back(hashes_ != nullptr ? (*hashes_)[index] : ContentHash{});
    }
    if (!known.empty()) messenger_.send(share.assignment.rank, known);
  }

  size_t hear(const Share& share, std::span<const uint32_t> batch) {
    if (batch.empty()) return 0;
    const auto lacking = messenger_.receive_as<std::vector<BlockSet>>(share.assignment.rank);
    if (lacking.size() != batch.size()) reject(share);
    for (size_t i = 0; i < batch.size(); ++i) note(share, batch[i], lacking[i]);
    return batch.size();
  }

  void note(const Share& share, uint32_t index, BlockSet lacking) {
    const Piece piece = own_.grid()[index];
    const BlockSet held = blocks_held(share.assignment, piece);
    if ((lacking & ~held) != 0) reject(share);
    if (lacking != 0) lacks_.push_back({index, share.assignment.rank, lacking});
    if (lacking != held) advance(own_.grid().size_of(piece, held & ~lacking));
  }

  [[noreturn]] void reject(const Share& share) const {
    fail("{} asked for weights that are not its own. Run one version on all nodes.",
         transport_.name(share.assignment.rank));
  }

  Bytes size_held(const Share& share, uint32_t index) const {
    const Piece piece = own_.grid()[index];
    return own_.grid().size_of(piece, blocks_held(share.assignment, piece));
  }

  void advance(Bytes size) {
    done_ += size;
    if (progress_) progress_(done_, total_);
  }

  Transport& transport_;
  Messenger messenger_;
  HeldWeights& own_;
  PieceHashes* hashes_;
  const LoadProgress& progress_;
  std::vector<Share> shares_;
  size_t searches_ = 0;
  std::vector<Lack> lacks_;
  Bytes done_;
  Bytes total_;
  Feeder feeder_;
};

}  // namespace

// Reading and packing keep up with any disk long before this.
uint32_t loading_threads() { return std::min(usable_cores(), 16U); }

struct WeightLoader::State {
  const Checkpoint& checkpoint;
  std::string cache_folder;
  uint32_t threads;
  uint64_t model = std::chrono::steady_clock::now().time_since_epoch().count();
  HeldWeights own;
  std::optional<PieceHashes> hashes;
};

WeightLoader::WeightLoader(const Checkpoint& checkpoint, std::string cache_folder, uint32_t threads)
    : state_(std::make_unique<State>(State{checkpoint, std::move(cache_folder), threads})) {}

// What a load that failed has learnt spares the next one reading it again.
WeightLoader::~WeightLoader() {
  if (state_->hashes) state_->hashes->save();
}

Bytes WeightLoader::set_aside() { return state_->own.set_aside(); }

void WeightLoader::load(const Plan& plan, Transport& transport, FunctionRef<Node&()> make_node,
                        const LoadProgress& progress) {
  State& state = *state_;
  Node* node = nullptr;
  state.own.move_to(plan.assignment(Rank::coordinator), [&] {
    node = &make_node();
    return node->weights();
  });

  Messenger messenger(transport);
  const std::shared_ptr<const Origin>& origin = state.checkpoint.origin;
  const LoadTerms terms{state.model, origin ? std::optional(*origin) : std::nullopt};
  const uint32_t node_count = transport.node_count();
  for (uint32_t rank = 1; rank < node_count; ++rank) messenger.send(rank_at(rank), terms);
  std::vector<bool> uses_hashes{false};
  while (uses_hashes.size() < node_count) {
    uses_hashes.push_back(messenger.receive_as<bool>(rank_at(uses_hashes.size())));
    if (uses_hashes.back() && !state.hashes) {
      state.hashes.emplace(state.own.grid(), origin, state.cache_folder);
    }
  }

  Loading(state.checkpoint, plan, transport, *node, state.own,
          state.hashes ? &*state.hashes : nullptr, std::move(uses_hashes), state.threads, progress)
      .run();
  if (state.hashes) state.hashes->save();
  for (uint32_t rank = 1; rank < node_count; ++rank) messenger.receive_as<bool>(rank_at(rank));
}

}  // namespace caravan
