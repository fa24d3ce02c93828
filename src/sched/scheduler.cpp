#include "sched/scheduler.h"

#include <algorithm>

namespace caravan {

Scheduler::Scheduler(const Capacity& capacity, std::span<const uint32_t> windows)
    : capacity_(capacity),
      windows_(windows.begin(), windows.end()),
      sequences_(capacity.sequences) {
  for (const uint32_t window : windows) pools_.emplace_back(capacity.pool_pages(window));
  for (Sequence& sequence : sequences_) {
    sequence.tokens.reserve(capacity.context);
    sequence.tables.resize(windows.size());
    for (PageTable& table : sequence.tables) table.pages.reserve(capacity.table_length());
  }
  step_.reserve(capacity, windows.size());
  owners_.reserve(capacity.step_outputs);
}

SequenceId Scheduler::open() {
  const auto unused = std::ranges::find(sequences_, false, &Sequence::open);
  ensure(unused != sequences_.end(), "no more sequences are opened than were planned");
  unused->open = true;
  return static_cast<SequenceId>(unused - sequences_.begin());
}

void Scheduler::release_pages(Sequence& sequence) {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    PageTable& table = sequence.tables[pool];
    for (; table.pages.size() > table.released; table.pages.pop_back()) {
      pools_[pool].give_back(table.pages.back());
    }
    table.pages.clear();
    table.released = 0;
  }
  sequence.computed = 0;
}

void Scheduler::close(SequenceId id) {
  Sequence& sequence = sequences_.at(static_cast<size_t>(id));
  release_pages(sequence);
  sequence.tokens.clear();
  sequence.open = false;
}

void Scheduler::restart() {
  for (Sequence& sequence : sequences_) release_pages(sequence);
}

std::optional<OutputOwner> Scheduler::deliver() {
  const OutputOwner owner = owners_.at(delivered_++);
  Sequence& sequence = sequences_[static_cast<size_t>(owner.sequence)];
  if (!sequence.open) return std::nullopt;
  sequence.first_output = std::max(sequence.first_output, owner.position + 1);
  return owner;
}

void Scheduler::append(SequenceId id, std::span<const TokenId> tokens, uint32_t outputs) {
  Sequence& sequence = sequences_.at(static_cast<size_t>(id));
  ensure(sequence.open && outputs <= tokens.size() &&
             sequence.tokens.size() + tokens.size() <= capacity_.context,
         "tokens are added to an open sequence, within its context");
  sequence.tokens.insert(sequence.tokens.end(), tokens.begin(), tokens.end());
  sequence.first_output = sequence.tokens.size() - outputs;
}

const Step* Scheduler::next(const StepLimits& limits) {
  std::apply([](auto&... lists) { (lists.clear(), ...); }, step_.fields());
  owners_.clear();
  delivered_ = 0;
  for (const bool decoding : {true, false}) {
    for (uint32_t id = 0; id < sequences_.size(); ++id) {
      if ((sequences_[id].waiting() == 1) == decoding)
        schedule(SequenceId{id}, std::min(limits.tokens, capacity_.step_tokens));
    }
  }
  return step_.tokens.empty() ? nullptr : &step_;
}

void Scheduler::schedule(SequenceId id, uint32_t step_tokens) {
  Sequence& sequence = sequences_[static_cast<size_t>(id)];
  TokenRun run{sequence.computed, 0, static_cast<uint32_t>(step_.page_tables.size())};
  for (; sequence.waiting() > 0 && step_.tokens.size() < step_tokens; ++run.count) {
    if (sequence.computed >= sequence.first_output) {
      if (owners_.size() == capacity_.step_outputs) break;
      step_.outputs.push_back(step_.tokens.size());
      step_.wishes.emplace_back();
      owners_.push_back({id, sequence.computed});
    }
    step_.tokens.push_back(sequence.tokens[sequence.computed++]);
  }
  if (run.count == 0) return;
  step_.runs.push_back(run);
  add_page_tables(sequence, run);
}

void Scheduler::add_page_tables(Sequence& sequence, const TokenRun& run) {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    PageTable& table = sequence.tables[pool];
    const uint32_t seen = run.first_position + 1;
    const uint32_t first_seen = windows_[pool] == 0 ? 0 : seen - std::min(seen, windows_[pool]);
    for (; table.released < first_seen / page_positions; ++table.released) {
      pools_[pool].give_back(table.pages[table.released]);
    }
    while (table.pages.size() < run.table_length()) table.pages.push_back(pools_[pool].take());
    step_.page_tables.insert(step_.page_tables.end(), table.pages.begin(), table.pages.end());
  }
}

uint32_t Scheduler::pages_in_use() const {
  uint32_t pages = 0;
  for (const PagePool& pool : pools_) pages += pool.in_use();
  return pages;
}

}  // namespace caravan
