#include "node/answer.h"

#include <algorithm>
#include <cstring>

#include "sample/candidates.h"

namespace caravan {
namespace {

// Each output has this, in the room of two candidates, and then room for all that it wishes for.
struct EntryHead {
  uint64_t hash;
  uint32_t finite;
  uint32_t candidates;
};
constexpr size_t head_slots = sizeof(EntryHead) / sizeof(Candidate);

size_t entry_slots(const OutputWish& wish) { return head_slots + candidate_count(wish); }

}  // namespace

Summary::Summary(const Capacity& capacity) : slots_(memory(capacity).count / sizeof(Candidate)) {}

Bytes Summary::memory(const Capacity& capacity) {
  return {capacity.step_outputs * (head_slots + max_candidates) * sizeof(Candidate)};
}

std::span<const std::byte> Summary::make(const Step& step, const Assignment& assignment,
                                         Backend& backend) {
  std::span<Candidate> left(slots_);
  for (uint32_t output = 0; output < step.outputs.size(); ++output) {
    const OutputWish& wish = step.wishes[output];
    EntryHead head{0, 1, 0};
    if (wish.kind != OutputWish::Kind::hidden) {
      const Range ids = answered_values(*assignment.program, assignment.cut, assignment.rank, wish);
      const std::span<const float> logits = backend.logits(output).first(ids.size());
      const LogitsDigest digest = backend.digest(logits, ids.begin, wish.hashed);
      head = {digest.hash, digest.finite ? 1U : 0U, 0};
      if (digest.finite) {
        head.candidates = select_candidates(wish, step.position_of(step.outputs[output]) + 1,
                                            logits, ids.begin, left.subspan(head_slots))
                              .size();
      }
    }
    std::memcpy(left.data(), &head, sizeof head);
    left = left.subspan(entry_slots(wish));
  }
  return room_for(step);
}

std::span<std::byte> Summary::room_for(const Step& step) {
  size_t count = 0;
  for (const OutputWish& wish : step.wishes) count += entry_slots(wish);
  next_ = 0;
  return std::as_writable_bytes(std::span(slots_).first(count));
}

Summary::Entry Summary::next(const OutputWish& wish) {
  const auto slots = std::span(slots_).subspan(next_, entry_slots(wish));
  next_ += slots.size();
  EntryHead head{};
  std::memcpy(&head, slots.data(), sizeof head);
  return {{head.hash, head.finite != 0},
          slots.subspan(head_slots, std::min(head.candidates, candidate_count(wish)))};
}

Range answered_values(const Program& program, const Cut& cut, Rank rank, const OutputWish& wish) {
  const AxisId axis =
      program[wish.kind == OutputWish::Kind::hidden ? program.hidden.values : program.logits].axis;
  const Range blocks = cut.of(axis)[index_of(rank)];
  const uint32_t length = program[axis].length;
  return {std::min(blocks.begin * block_size, length), std::min(blocks.end * block_size, length)};
}

}  // namespace caravan
