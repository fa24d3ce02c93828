#include "node/weights.h"

#include <algorithm>

#include "node/cache_writer.h"
#include "node/disk_room.h"
#include "node/held_weights.h"
#include "node/load_messages.h"
#include "node/loading_memory.h"
#include "node/model_files.h"
#include "node/piece_buffers.h"
#include "os/stopwatch.h"

namespace caravan {

struct CacheInUse {
  CacheInUse(const NodeOptions& options, const HeldWeights& held)
      : files(options), writer(files, held.grid(), held.store()) {}

  WeightCache files;
  CacheWriter writer;
};

namespace {

// A disk that kept up needs no more than this, and its cache is then whole when the job starts.
constexpr std::chrono::milliseconds cache_grace_after_loading{250};
constexpr std::chrono::milliseconds cache_grace_after_job{2000};
// A few gigabytes on a memory card. The job's memory is held meanwhile.
constexpr double longest_caching_after_job_s = 180;

// The places on this machine where a node may find its weights.
class NearSources {
 public:
  NearSources(HeldWeights& held, CacheInUse* cache, std::optional<Checkpoint> model,
              const std::optional<Origin>& origin)
      : held_(held),
        cache_(cache),
        model_(std::move(model)),
        is_same_file_(model_ && model_->origin->files == origin->files) {}

  bool use_hashes() const { return cache_ != nullptr || (model_ && !is_same_file_); }

  /// Returns the blocks that are still missing. Threads may search for different pieces at once.
  BlockSet search(uint32_t index, ContentHash hash, std::span<std::byte> buffer) const {
    const BlockSet missing = held_.missing(index);
    if (missing != 0 && cache_ != nullptr && hash.known()) search_cache(index, hash, buffer);
    if (missing != 0 && model_) search_model(index, hash, buffer);
    if (held_.missing(index) != 0) return held_.missing(index);
    // What it kept from an earlier plan may not have been written yet.
    if (missing != blocks_held(held_.store().assignment(), held_.grid()[index])) {
      remember(index, hash, false);
    }
    return 0;
  }

  void remember(uint32_t index, ContentHash hash, bool new_to_cache) const {
    if (cache_ != nullptr && hash.known()) cache_->writer.add(index, hash, new_to_cache);
  }

  void start_writing() const {
    if (cache_ != nullptr) cache_->writer.start();
  }

 private:
  void search_cache(uint32_t index, ContentHash hash, std::span<std::byte> buffer) const {
    const Weight& weight = held_.grid().program()[held_.grid()[index].weight];
    const BlockSet found =
        cache_->files.read({hash, held_block_bytes(weight)}, held_.missing(index), buffer);
    held_.load_packed(index, found, buffer);
  }

  // A copy of the file proves itself piece by piece, so it is read in whole pieces.
  void search_model(uint32_t index, ContentHash hash, std::span<std::byte> buffer) const {
    const BlockSet missing = held_.missing(index);
    if (missing == 0 || !(is_same_file_ || hash.known())) return;
    const PieceGrid& grid = held_.grid();
    const Piece piece = grid[index];
    const Range blocks = is_same_file_ ? extent_of(missing) : Range{0, piece.blocks.size()};
    const std::span<std::byte> stored = grid.stored_part(piece, blocks, buffer);
    try {
      read_piece(*model_, grid.program(), grid.part(piece, blocks), stored);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::bad_input) return;  // The coordinator can still send it.
      throw;
    }
    if (is_same_file_ || hash_piece(grid.program()[piece.weight], stored) == hash) {
      held_.load(index, missing, buffer);
    }
  }

  HeldWeights& held_;
  CacheInUse* cache_;
  std::optional<Checkpoint> model_;
  bool is_same_file_;
};

// One plan's loading, after the terms.
class Reception {
 public:
  Reception(Node& node, Transport& transport, HeldWeights& held, const NearSources& sources,
            uint32_t threads)
      : node_(node),
        transport_(transport),
        held_(held),
        sources_(sources),
        buffers_(transport, largest_piece(held.grid().program()), receiving_buffers,
                 std::min(threads, receiving_buffers)) {}

  void search_near() {
    Messenger messenger(transport_);
    pieces_ = held_.grid().pieces_held(node_.assignment());
    lacking_.resize(pieces_.size());
    for (size_t first = 0; first < pieces_.size();) {
      const auto hashes = messenger.receive_as<std::vector<ContentHash>>(Rank::coordinator);
      require(!hashes.empty() && hashes.size() <= pieces_.size() - first);
      for (size_t i = first; i < first + hashes.size(); ++i) {
        buffers_.await(i);
        buffers_.start(i, [this, i, hash = hashes[i - first]] {
          lacking_[i] = sources_.search(pieces_[i], hash, buffers_[i]);
        });
      }
      buffers_.await_all();
      const auto answers = std::span(lacking_).subspan(first, hashes.size());
      messenger.send(Rank::coordinator, std::vector(answers.begin(), answers.end()));
      first += hashes.size();
    }
  }

  void receive_rest() {
    size_t left = lacking_.size() - std::ranges::count(lacking_, BlockSet{0});
    for (uint64_t turn = 0; left > 0;) {
      PieceNotice notice{};
      transport_.post_receive(Rank::coordinator, bytes_in_place(notice));
      transport_.wait();
      const size_t place = std::ranges::lower_bound(pieces_, notice.piece) - pieces_.begin();
      require(place < pieces_.size() && pieces_[place] == notice.piece && lacking_[place] != 0);
      BlockSet& lacking = lacking_[place];
      buffers_.await(turn);
      if (notice.kind == PieceNotice::Kind::offer) {
        lacking = sources_.search(notice.piece, notice.hash, buffers_[turn]);
        transport_.post_send(Rank::coordinator, bytes_in_place(lacking));
        transport_.wait();
      } else {
        take_delivery(notice, std::exchange(lacking, 0), turn++);
      }
      if (lacking == 0) --left;
    }
    buffers_.await_all();
  }

 private:
  void take_delivery(const PieceNotice& notice, BlockSet blocks, uint64_t turn) {
    const PieceGrid& grid = held_.grid();
    const Piece piece = grid[notice.piece];
    for_each_run(blocks, [&](Range run) {
      transport_.post_receive(Rank::coordinator, grid.stored_part(piece, run, buffers_[turn]));
      transport_.wait();
    });
    node_.count_loaded(grid.size_of(piece, blocks));
    buffers_.start(turn, [this, notice, blocks, turn] {
      held_.load(notice.piece, blocks, buffers_[turn]);
      sources_.remember(notice.piece, notice.hash, true);
    });
  }

  static void require(bool holds) {
    if (!holds) fail("the coordinator named weights out of turn. Run one version on all nodes.");
  }

  Node& node_;
  Transport& transport_;
  HeldWeights& held_;
  const NearSources& sources_;
  std::vector<uint32_t> pieces_;
  std::vector<BlockSet> lacking_;  ///< Of each of those.
  PieceBuffers buffers_;
};

}  // namespace

struct WeightReceiver::State {
  NodeOptions options;
  uint64_t model = 0;
  HeldWeights held;
  std::optional<CacheInUse> cache;
};

WeightReceiver::WeightReceiver(NodeOptions options) : state_(std::make_unique<State>()) {
  state_->options = std::move(options);
}

WeightReceiver::~WeightReceiver() {
  if (state_->cache) state_->cache->writer.catch_up(cache_grace_after_job);
}

void WeightReceiver::finish_caching(FunctionRef<bool()> has_time) {
  if (!state_->cache) return;
  for (const Stopwatch watch; has_time() && watch.seconds() < longest_caching_after_job_s;) {
    if (state_->cache->writer.catch_up(std::chrono::milliseconds(50))) return;
  }
}

Bytes WeightReceiver::set_aside() {
  state_->cache.reset();
  return state_->held.set_aside();
}

void WeightReceiver::receive(const Assignment& assignment, Transport& transport,
                             FunctionRef<Node&()> make_node) {
  const NodeOptions& options = state_->options;
  HeldWeights& held = state_->held;
  std::optional<CacheInUse>& cache = state_->cache;
  cache.reset();
  if (assignment.weight_memory) {
    require_disk_room("streamed weights", lay_out(assignment, {options.threads}).stream_file_bytes,
                      options);
  }
  Node* node = nullptr;
  held.move_to(assignment, [&] {
    node = &make_node();
    return node->weights();
  });

  Messenger messenger(transport);
  const auto terms = messenger.receive_as<LoadTerms>(Rank::coordinator);
  if (std::exchange(state_->model, terms.model) != terms.model) held.forget();
  const bool is_first_plan = held.empty();
  if (has_weight_cache(options)) cache.emplace(options, held);
  const bool looks_for_model =
      options.opens_model && terms.origin && assignment.cut.works(assignment.rank);
  const NearSources sources(
      held, cache ? &*cache : nullptr,
      looks_for_model ? open_alike(*terms.origin, *assignment.program) : std::nullopt,
      terms.origin);
  messenger.send(Rank::coordinator, sources.use_hashes());

  Reception reception(*node, transport, held, sources, options.threads);
  reception.search_near();
  // Only now, when the cache has seen which of its files this plan uses, may it delete any.
  sources.start_writing();
  reception.receive_rest();
  if (cache && is_first_plan) cache->writer.catch_up(cache_grace_after_loading);
  messenger.send(Rank::coordinator, true);
}

}  // namespace caravan
