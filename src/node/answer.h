#pragma once

#include <span>
#include <vector>

#include "backend/backend.h"

// What a node of the last stage returns for a Step. First comes one summary of all outputs, whose
// length follows from the wishes. Then, for each wish for a row or a hidden state, its part of
// that.

namespace caravan {

/// A summary, which both ends use. It allocates only at construction.
class Summary {
 public:
  explicit Summary(const Capacity& capacity);
  static Bytes memory(const Capacity& capacity);

  /// From the results of the Step that the backend ran last.
  std::span<const std::byte> make(const Step& step, const Assignment& assignment, Backend& backend);
  /// Where to receive one.
  std::span<std::byte> room_for(const Step& step);

  struct Entry {
    LogitsDigest digest;
    std::span<const Candidate> candidates;
  };
  /// After either: the entry of each output in turn.
  Entry next(const OutputWish& wish);

 private:
  std::vector<Candidate> slots_;
  size_t next_ = 0;
};

/// The values that a node holds of what is wished for, without the padding of a ragged end.
Range answered_values(const Program& program, const Cut& cut, Rank rank, const OutputWish& wish);

}  // namespace caravan
