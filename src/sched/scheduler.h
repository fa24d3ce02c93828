#pragma once

#include <optional>
#include <span>
#include <vector>

#include "program/step.h"
#include "sched/paged_cache.h"

namespace caravan {

enum class SequenceId : uint32_t {};

/// Whose logits a row of a Step's output holds: those that follow `position`.
struct OutputOwner {
  SequenceId sequence;
  uint32_t position;
};

/// The most tokens that a sequence guesses ahead while it still counts as decoding.
inline constexpr uint32_t max_draft_tokens = 15;
/// The most tokens of prompts that join a Step in which others decode, and so hold them up.
inline constexpr uint32_t prompt_tokens_beside_decoding = 64;

struct SchedulerStatus {
  uint32_t pages = 0;
  uint32_t pages_in_use = 0;
  uint32_t pages_cached = 0;  ///< Free, but kept for their content.
  uint32_t pages_swapped = 0;
  uint64_t preemptions = 0;
  uint64_t swaps = 0;  ///< The pre-emptions whose pages went to disk.
};

/// Turns the tokens that sequences are waiting to compute into Steps, of which several may be under
/// way. When pages run short, younger sequences wait or are pre-empted; their callers see only a
/// delay. Any method may be called between any two others. It allocates only at construction and in
/// `reuse_prefixes`.
class Scheduler {
 public:
  Scheduler(const Capacity& capacity, std::span<const uint32_t> windows);

  /// From now on a sequence does not compute a prefix that another, open or closed, left in the
  /// cache, as far as it wants no outputs there.
  void reuse_prefixes() { cache_.reuse_prefixes(); }
  /// What it allocates at most.
  static Bytes memory(const Capacity& capacity, size_t window_count, bool reuses_prefixes);

  /// At most `Capacity::sequences` may be open.
  SequenceId open();
  /// Its outputs that are under way are dropped.
  void close(SequenceId id);

  /// Adds tokens, which must fit the context. Outputs are wanted for the last `outputs` of them, in
  /// place of any that were wanted and are not yet scheduled.
  void append(SequenceId id, std::span<const TokenId> tokens, uint32_t outputs);
  /// Keeps the first `length` tokens. The outputs of the others are dropped.
  void truncate(SequenceId id, uint32_t length);
  /// For the outputs that are scheduled from now on. A new sequence wishes for whole rows.
  void set_wish(SequenceId id, const OutputWish& wish) { opened(id).wish = wish; }

  /// Valid until the sequence is closed.
  std::span<const TokenId> tokens(SequenceId id) const { return cache_.tokens(index(id)); }
  /// How many tokens it found in the cache when it began.
  uint32_t reused(SequenceId id) const { return sequences_.at(index(id)).reused.value_or(0); }

  /// The next batch, which counts as computed from now on; null if nothing can go before an output
  /// is delivered. Sequences that are decoding come first, and prompts share the room that is left.
  /// Valid until the next call.
  const Step* next(const StepLimits& limits = {});
  /// For each output of the latest Step.
  std::span<const OutputOwner> owners() const { return owners_; }

  /// Takes delivery of the oldest output of the Steps given out so far. Nothing if its sequence has
  /// no use for it any more.
  std::optional<OutputOwner> deliver();
  /// The nodes have lost their caches, and all Steps under way. Every open sequence is computed
  /// again, and the outputs that were not delivered are wanted again.
  void restart();
  /// The same, and from now on a sequence that is pre-empted is computed again.
  void restart_without_swapping();

  /// Of all open sequences, still to be scheduled.
  uint64_t tokens_waiting() const;
  uint32_t pages_in_use() const { return status().pages_in_use; }
  SchedulerStatus status() const;

 private:
  /// What is still to be scheduled at a position. An output is owed if its Step was lost.
  enum class Want : uint8_t { nothing, output, owed_output };

  struct Sequence {
    bool open = false;
    uint64_t opened_at = 0;  ///< The older one wins when pages run short.
    uint64_t last_step = 0;
    std::vector<Want> wants;  ///< One for each token.
    OutputWish wish;
    std::optional<uint32_t> reused;
  };

  static uint32_t index(SequenceId id) { return static_cast<uint32_t>(id); }
  Sequence& opened(SequenceId id);
  void drop_outputs(SequenceId id, uint32_t from_position);

  uint32_t waiting(uint32_t id) const { return cache_.tokens(id).size() - cache_.computed(id); }
  bool is_decoding(uint32_t id) const;
  uint32_t sequences_under_way() const;
  template <class Filter, class Key>
  std::span<const uint32_t> line_up(const Filter& filter, const Key& key);

  void admit_waiting();
  PagedCache::Admission admit(uint32_t id);
  void schedule_decoding(uint32_t step_tokens, uint32_t steps_in_flight);
  void schedule_prompts(uint32_t step_tokens);
  void force_oldest(uint32_t step_tokens);
  void schedule(uint32_t id, uint32_t most_tokens);
  bool preempt_for(uint32_t id, uint64_t opened_after);

  Capacity capacity_;
  PagedCache cache_;
  std::vector<Sequence> sequences_;
  std::vector<uint32_t> line_;
  Step step_;
  std::vector<OutputOwner> owners_;
  std::vector<std::optional<OutputOwner>> under_way_;  ///< Oldest first; empty where dropped.
  size_t delivered_ = 0;                               ///< So many at its start.
  uint64_t clock_ = 0;
  uint64_t preemptions_ = 0;
  uint64_t swaps_ = 0;
};

}  // namespace caravan
