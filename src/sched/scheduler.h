#pragma once

#include <optional>
#include <span>
#include <vector>

#include "program/step.h"
#include "sched/page_pool.h"

namespace caravan {

enum class SequenceId : uint32_t {};

/// Whose logits a row of a Step's output holds: those that follow `position`.
struct OutputOwner {
  SequenceId sequence;
  uint32_t position;
};

/// Turns the tokens that sequences are waiting to compute into Steps. It takes all its memory at
/// construction.
class Scheduler {
 public:
  Scheduler(const Capacity& capacity, std::span<const uint32_t> windows);

  /// At most `Capacity::sequences` may be open.
  SequenceId open();
  void close(SequenceId id);

  /// Adds tokens, which must fit the context. Logits are wanted for the last `outputs` of them, in
  /// place of any that were wanted and are not yet scheduled.
  void append(SequenceId id, std::span<const TokenId> tokens, uint32_t outputs);

  /// The next batch, which counts as computed from now on; null if nothing waits. Sequences that
  /// are decoding come first, and prompts take the room that is left. Valid until the next call.
  const Step* next(const StepLimits& limits = {});
  /// For each output of the latest Step.
  std::span<const OutputOwner> owners() const { return owners_; }

  /// Takes delivery of the oldest output of the Steps given out so far. Nothing if its sequence has
  /// no use for it any more.
  std::optional<OutputOwner> deliver();
  /// The nodes have lost their caches, and all Steps under way. Every open sequence is computed
  /// again, and the outputs that were not delivered are wanted again.
  void restart();

  uint32_t pages_in_use() const;

 private:
  struct PageTable {
    std::vector<uint32_t> pages;
    uint32_t released = 0;  ///< So many at its start have left the window.
  };

  struct Sequence {
    bool open = false;
    std::vector<TokenId> tokens;
    uint32_t computed = 0;
    uint32_t first_output = 0;      ///< The first position whose output is still to be delivered.
    std::vector<PageTable> tables;  ///< One for each window.

    uint32_t waiting() const { return tokens.size() - computed; }
  };

  void schedule(SequenceId id, uint32_t step_tokens);
  void release_pages(Sequence& sequence);
  void add_page_tables(Sequence& sequence, const TokenRun& run);

  Capacity capacity_;
  std::vector<uint32_t> windows_;
  std::vector<PagePool> pools_;
  std::vector<Sequence> sequences_;
  Step step_;
  std::vector<OutputOwner> owners_;
  size_t delivered_ = 0;
};

}  // namespace caravan
