#pragma once

#include <span>
#include <vector>

#include "base/checked.h"
#include "base/fields.h"
#include "base/units.h"
#include "kernels/cache_page.h"
#include "sample/output.h"

namespace caravan {

/// The most that Steps will ask of a node. Its memory follows from this.
struct Capacity {
  uint32_t context;       ///< Positions in one sequence.
  uint32_t sequences;     ///< Alive at once.
  uint32_t step_tokens;   ///< In one Step.
  uint32_t step_outputs;  ///< Rows of logits from one Step.
  CacheType cache_type;
  /// That all sequences share, and at least one context is; 0 gives each a whole context.
  uint32_t cache_positions = 0;
  uint32_t swap_pages = 0;  ///< Slots in each node's swap file, each for a page of any pool.
  CARAVAN_FIELDS(context, sequences, step_tokens, step_outputs, cache_type, cache_positions,
                 swap_pages)

  uint32_t table_length() const { return ceil_div(context, page_positions); }
  /// Pages for the layers that see `window` positions back, 0 being all.
  uint32_t pool_pages(uint32_t window) const;
  /// The most of them that one sequence holds.
  uint32_t sequence_pages(uint32_t window) const;
  /// The most `PageMove`s in one Step.
  size_t step_moves(size_t window_count) const;
};

/// Keeps one Step smaller than the Capacity, so that several are under way in a pipeline.
struct StepLimits {
  uint32_t tokens = UINT32_MAX;
  /// The decoding sequences are spread over so many Steps.
  uint32_t steps_in_flight = 1;
};

/// Consecutive tokens of one sequence.
struct TokenRun {
  uint32_t first_position;
  uint32_t count;
  uint32_t first_table;  ///< Where its page tables start in `Step::page_tables`.
  CARAVAN_FIELDS(first_position, count, first_table)

  uint32_t table_length() const { return ceil_div(first_position + count, page_positions); }
};

/// Moves one page of every layer that draws from a pool.
struct PageMove {
  enum class Kind : uint8_t {
    copy,   ///< From a page to a page.
    store,  ///< From a page to a slot of the swap file.
    fetch,  ///< From a slot to a page.
  };
  Kind kind;
  uint32_t pool;
  uint32_t from;
  uint32_t to;
  CARAVAN_FIELDS(kind, pool, from, to)
};

/// One batch: all that a node hears while running.
struct Step {
  std::vector<TokenId> tokens;  ///< Run after run.
  std::vector<TokenRun> runs;
  /// For each run and each of the Program's windows: the cache page of each 32 positions. Entries
  /// behind the window mean nothing.
  std::vector<uint32_t> page_tables;
  std::vector<uint32_t> outputs;   ///< Ascending indexes into `tokens`: whose logits are wanted.
  std::vector<OutputWish> wishes;  ///< One for each output.
  std::vector<PageMove> moves;     ///< Made in order, before any token is computed.
  CARAVAN_FIELDS(tokens, runs, page_tables, outputs, wishes, moves)

  /// Takes all the memory that Steps can need, so that filling one allocates nothing.
  void reserve(const Capacity& capacity, size_t window_count);

  /// In its sequence, of the token at this index.
  uint32_t position_of(uint32_t token) const;

  const uint32_t* page_table(const TokenRun& run, uint32_t page_pool) const {
    return &page_tables[run.first_table + page_pool * run.table_length()];
  }
};

/// The most that a Step takes, in memory or on the wire.
Bytes step_bytes(const Capacity& capacity, size_t window_count);

/// Makes `part` of some of a Step's tokens, without its page moves.
void slice_step(const Step& step, Range tokens, size_t window_count, Step& part);

}  // namespace caravan
