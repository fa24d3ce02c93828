#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace caravan {

/// Finds entries that are stored elsewhere, by their numbers: 8 to 16 bytes for each, where an
/// unordered_map would take over 50.
class HashIndex {
 public:
  static constexpr uint32_t vacant = UINT32_MAX;

  /// The caller fills no more than `capacity()` slots, which is at least `entries`.
  explicit HashIndex(size_t entries = 0) : slots_(std::bit_ceil(2 * entries + 2), vacant) {}

  size_t capacity() const { return slots_.size() / 2; }

  /// The entry that `matches`, or `vacant`.
  template <class Matches>
  uint32_t find(size_t hash, const Matches& matches) const {
    return slots_[position(hash, matches)];
  }

  /// The same, to be assigned.
  template <class Matches>
  uint32_t& slot(size_t hash, const Matches& matches) {
    return slots_[position(hash, matches)];
  }

 private:
  template <class Matches>
  size_t position(size_t hash, const Matches& matches) const {
    const size_t mask = slots_.size() - 1;
    size_t at = hash & mask;
    while (slots_[at] != vacant && !matches(slots_[at])) at = (at + 1) & mask;
    return at;
  }

  std::vector<uint32_t> slots_;
};

}  // namespace caravan
