#include "sched/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace caravan {
namespace {

// A deeper pipeline works too, but its queue grows once.
constexpr size_t usual_steps_in_flight = 64;

}  // namespace

Scheduler::Scheduler(const Capacity& capacity, std::span<const uint32_t> windows)
    : capacity_(capacity), cache_(capacity, windows), sequences_(capacity.sequences) {
  for (Sequence& sequence : sequences_) sequence.wants.reserve(capacity.context);
  line_.reserve(capacity.sequences);
  step_.reserve(capacity, windows.size());
  owners_.reserve(capacity.step_outputs);
  under_way_.reserve(usual_steps_in_flight * capacity.step_outputs);
}

Bytes Scheduler::memory(const Capacity& capacity, size_t window_count, bool reuses_prefixes) {
  return PagedCache::memory(capacity, window_count, reuses_prefixes) +
         Bytes{uint64_t{capacity.sequences} * capacity.context * sizeof(Want) +
               capacity.step_moves(window_count) * sizeof(PageMove)};
}

SequenceId Scheduler::open() {
  const auto unused = std::ranges::find(sequences_, false, &Sequence::open);
  ensure(unused != sequences_.end(), "no more sequences are opened than were planned");
  *unused = {.open = true, .opened_at = ++clock_, .wants = std::move(unused->wants)};
  return static_cast<SequenceId>(unused - sequences_.begin());
}

Scheduler::Sequence& Scheduler::opened(SequenceId id) {
  Sequence& sequence = sequences_.at(index(id));
  ensure(sequence.open, "only an open sequence is changed");
  return sequence;
}

void Scheduler::close(SequenceId id) {
  Sequence& sequence = sequences_.at(index(id));
  cache_.end(index(id));
  drop_outputs(id, 0);
  sequence.wants.clear();
  sequence.open = false;
}

void Scheduler::append(SequenceId id, std::span<const TokenId> tokens, uint32_t outputs) {
  std::vector<Want>& wants = opened(id).wants;
  ensure(outputs <= tokens.size() && wants.size() + tokens.size() <= capacity_.context,
         "tokens are added within the context");
  std::replace(wants.begin() + cache_.computed(index(id)), wants.end(), Want::output,
               Want::nothing);
  wants.insert(wants.end(), tokens.size() - outputs, Want::nothing);
  wants.insert(wants.end(), outputs, Want::output);
  cache_.append(index(id), tokens);
}

void Scheduler::truncate(SequenceId id, uint32_t length) {
  std::vector<Want>& wants = opened(id).wants;
  if (length >= wants.size()) return;
  wants.resize(length);
  cache_.truncate(index(id), length);
  drop_outputs(id, length);
}

void Scheduler::drop_outputs(SequenceId id, uint32_t from_position) {
  for (std::optional<OutputOwner>& owner : under_way_) {
    if (owner && owner->sequence == id && owner->position >= from_position) owner.reset();
  }
}

std::optional<OutputOwner> Scheduler::deliver() {
  ensure(delivered_ < under_way_.size(), "only an output that was scheduled is delivered");
  return std::exchange(under_way_[delivered_++], std::nullopt);
}

void Scheduler::restart() {
  for (const std::optional<OutputOwner>& owner : under_way_) {
    if (owner) sequences_[index(owner->sequence)].wants[owner->position] = Want::owed_output;
  }
  under_way_.clear();
  delivered_ = 0;
  step_.moves.clear();
  cache_.clear();
}

void Scheduler::restart_without_swapping() {
  restart();
  cache_.clear_and_stop_swapping();
}

const Step* Scheduler::next(const StepLimits& limits) {
  // Moves that found no tokens to travel with go with these.
  if (!step_.tokens.empty()) step_.moves.clear();
  step_.tokens.clear();
  step_.runs.clear();
  step_.page_tables.clear();
  step_.outputs.clear();
  step_.wishes.clear();
  owners_.clear();
  under_way_.erase(under_way_.begin(), under_way_.begin() + std::exchange(delivered_, 0));
  ++clock_;

  const uint32_t step_tokens = std::clamp(limits.tokens, 1U, capacity_.step_tokens);
  admit_waiting();
  schedule_decoding(step_tokens, std::max(limits.steps_in_flight, 1U));
  schedule_prompts(step_tokens);
  if (step_.tokens.empty() && under_way_.empty()) force_oldest(step_tokens);
  return step_.tokens.empty() ? nullptr : &step_;
}

// The sequences with tokens to compute that pass the filter: by the key, and then by age.
template <class Filter, class Key>
std::span<const uint32_t> Scheduler::line_up(const Filter& filter, const Key& key) {
  line_.clear();
  for (uint32_t id = 0; id < sequences_.size(); ++id) {
    if (waiting(id) > 0 && filter(id)) line_.push_back(id);
  }
  std::ranges::sort(line_, {},
                    [&](uint32_t id) { return std::pair(key(id), sequences_[id].opened_at); });
  return line_;
}

void Scheduler::admit_waiting() {
  const auto outside = [&](uint32_t id) { return !cache_.resident(id); };
  for (const uint32_t id : line_up(outside, [](uint32_t /*id*/) { return 0; })) {
    // Nobody overtakes, or a long prompt might never find room.
    if (admit(id) == PagedCache::Admission::no_room) break;
  }
}

PagedCache::Admission Scheduler::admit(uint32_t id) {
  Sequence& sequence = sequences_[id];
  const auto first_wanted = std::find_if(sequence.wants.begin(), sequence.wants.end() - 1,
                                         [](Want want) { return want != Want::nothing; });
  const auto admission = cache_.admit(id, first_wanted - sequence.wants.begin(), step_.moves);
  if (cache_.resident(id) && !sequence.reused) sequence.reused = cache_.computed(id);
  return admission;
}

bool Scheduler::is_decoding(uint32_t id) const {
  return cache_.resident(id) &&
         (waiting(id) == 1 || (waiting(id) <= 1 + max_draft_tokens &&
                               sequences_[id].wants[cache_.computed(id)] != Want::nothing));
}

uint64_t Scheduler::tokens_waiting() const {
  uint64_t tokens = 0;
  for (uint32_t id = 0; id < sequences_.size(); ++id)
    tokens += sequences_[id].open ? waiting(id) : 0;
  return tokens;
}

uint32_t Scheduler::sequences_under_way() const {
  uint32_t count = 0;
  std::optional<SequenceId> last;
  for (const std::optional<OutputOwner>& owner : under_way_) {
    if (owner && std::exchange(last, owner->sequence) != owner->sequence) ++count;
  }
  return count;
}

void Scheduler::schedule_decoding(uint32_t step_tokens, uint32_t steps_in_flight) {
  const std::span<const uint32_t> line =
      line_up([&](uint32_t id) { return is_decoding(id); },
              [&](uint32_t id) { return sequences_[id].last_step; });
  const size_t most = ceil_div(line.size() + sequences_under_way(), size_t{steps_in_flight});
  for (const uint32_t id : line) {
    if (step_.runs.size() < most) schedule(id, step_tokens - step_.tokens.size());
  }
}

// Equal shares, the shortest first, so that what one leaves goes to the others.
void Scheduler::schedule_prompts(uint32_t step_tokens) {
  if (!step_.tokens.empty()) {
    step_tokens =
        std::min<size_t>(step_tokens, step_.tokens.size() + prompt_tokens_beside_decoding);
  }
  const auto is_prompt = [&](uint32_t id) {
    return cache_.resident(id) && !is_decoding(id) && sequences_[id].last_step != clock_;
  };
  const std::span<const uint32_t> line =
      line_up(is_prompt, [&](uint32_t id) { return waiting(id); });
  for (size_t i = 0; i < line.size(); ++i) {
    schedule(line[i], ceil_div(step_tokens - step_.tokens.size(), line.size() - i));
  }
}

// Nothing runs and nothing will come back, so the pages are with sequences that are idle or stuck.
void Scheduler::force_oldest(uint32_t step_tokens) {
  const std::span<const uint32_t> line =
      line_up([](uint32_t /*id*/) { return true; }, [](uint32_t /*id*/) { return 0; });
  if (line.empty()) return;
  const uint32_t id = line.front();
  while (true) {
    if (!cache_.resident(id)) admit(id);
    schedule(id, step_tokens);
    if (!step_.tokens.empty()) return;
    ensure(preempt_for(id, 0), "the cache has room for one whole sequence");
  }
}

void Scheduler::schedule(uint32_t id, uint32_t most_tokens) {
  if (!cache_.resident(id)) return;
  Sequence& sequence = sequences_[id];
  const uint32_t first = cache_.computed(id);
  uint32_t end = first;
  for (size_t outputs = owners_.size(); end < first + std::min(waiting(id), most_tokens); ++end) {
    if (sequence.wants[end] != Want::nothing && ++outputs > capacity_.step_outputs) break;
  }
  if (end == first) return;
  while (cache_.reach(id) < end && preempt_for(id, sequence.opened_at)) {
  }
  end = std::min(end, cache_.reach(id));
  if (end == first) return;

  for (uint32_t position = first; position < end; ++position) {
    if (std::exchange(sequence.wants[position], Want::nothing) != Want::nothing) {
      step_.outputs.push_back(step_.tokens.size());
      step_.wishes.push_back(sequence.wish);
      owners_.push_back({SequenceId{id}, position});
      under_way_.emplace_back(owners_.back());
    }
    step_.tokens.push_back(cache_.tokens(id)[position]);
  }
  step_.runs.push_back({first, end - first, static_cast<uint32_t>(step_.page_tables.size())});
  cache_.extend(id, end - first, step_.page_tables);
  sequence.last_step = clock_;
}

// The youngest goes. Those in this Step stay, since it reads their pages.
bool Scheduler::preempt_for(uint32_t id, uint64_t opened_after) {
  std::optional<uint32_t> victim;
  for (uint32_t other = 0; other < sequences_.size(); ++other) {
    const Sequence& sequence = sequences_[other];
    if (other != id && cache_.resident(other) && sequence.last_step != clock_ &&
        sequence.opened_at > opened_after) {
      victim = other;
      opened_after = sequence.opened_at;
    }
  }
  if (!victim) return false;
  ++preemptions_;
  if (cache_.evict(*victim, step_.moves)) ++swaps_;
  return true;
}

SchedulerStatus Scheduler::status() const {
  SchedulerStatus status{
      .pages_swapped = cache_.swapped_pages(), .preemptions = preemptions_, .swaps = swaps_};
  for (const PagePool& pool : cache_.pools()) {
    status.pages += pool.size();
    status.pages_in_use += pool.in_use();
    status.pages_cached += pool.kept();
  }
  return status;
}

}  // namespace caravan
