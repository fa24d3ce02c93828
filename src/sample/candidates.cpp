#include "sample/candidates.h"

#include <algorithm>
#include <limits>

#include "sample/gumbel.h"

namespace caravan {
namespace {

// Without a branch, so that it becomes vector code.
template <size_t count>
bool any_beats(const float* logits, float threshold) {
  int above = 0;
  for (size_t i = 0; i < count; ++i) above |= logits[i] > threshold ? 1 : 0;
  return above != 0;
}

}  // namespace

uint32_t candidate_count(const OutputWish& wish) {
  if (wish.kind == OutputWish::Kind::best) return std::min(wish.count, max_candidates);
  return wish.kind == OutputWish::Kind::drawn ? 1 : 0;
}

std::span<Candidate> select_best(std::span<const float> logits, TokenId first,
                                 std::span<Candidate> room) {
  if (room.empty()) return room;
  // Once full, the room is a heap with the worst on top, which few later logits beat.
  constexpr size_t stride = 32;
  size_t count = 0;
  float threshold = -std::numeric_limits<float>::infinity();
  for (uint32_t i = 0; i < logits.size(); ++i) {
    while (i % stride == 0 && i + stride < logits.size() &&
           !any_beats<stride>(&logits[i], threshold)) {
      i += stride;
    }
    if (!(logits[i] > threshold)) continue;
    if (count == room.size()) {
      std::pop_heap(room.begin(), room.end());
      room.back() = {logits[i], first + i};
      std::push_heap(room.begin(), room.end());
    } else {
      room[count++] = {logits[i], first + i};
      if (count < room.size()) continue;
      std::make_heap(room.begin(), room.end());
    }
    threshold = room.front().logit;
  }
  std::sort(room.begin(), room.begin() + count);
  return room.first(count);
}

std::span<Candidate> select_candidates(const OutputWish& wish, uint32_t position,
                                       std::span<const float> logits, TokenId first,
                                       std::span<Candidate> room) {
  if (wish.kind != OutputWish::Kind::drawn || logits.empty()) {
    return select_best(logits, first, room.first(candidate_count(wish)));
  }
  GumbelRace race(wish.seed, position, wish.temperature);
  for (uint32_t i = 0; i < logits.size(); ++i) race.enter({logits[i], first + i});
  room[0] = race.winner();
  return room.first(1);
}

std::span<Candidate> merge_candidates(const OutputWish& wish, uint32_t position,
                                      std::span<Candidate> parts) {
  const std::span kept = parts.first(std::min<size_t>(parts.size(), candidate_count(wish)));
  if (wish.kind == OutputWish::Kind::drawn && !kept.empty()) {
    GumbelRace race(wish.seed, position, wish.temperature);
    for (const Candidate& candidate : parts) race.enter(candidate);
    kept[0] = race.winner();
  } else {
    std::partial_sort(parts.begin(), parts.begin() + kept.size(), parts.end());
  }
  return kept;
}

}  // namespace caravan
