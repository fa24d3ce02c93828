#include "sample/grammar/character_set.h"

#include <algorithm>

namespace caravan::grammar {

CharacterSet::CharacterSet(std::vector<CharacterRange> ranges) {
  std::sort(ranges.begin(), ranges.end());
  for (const CharacterRange& range : ranges) {
    if (!ranges_.empty() && range.first <= ranges_.back().last + 1) {
      ranges_.back().last = std::max(ranges_.back().last, range.last);
    } else {
      ranges_.push_back(range);
    }
  }
}

CharacterSet CharacterSet::complement() const {
  CharacterSet gaps;
  char32_t next = 0;
  for (const CharacterRange& range : ranges_) {
    if (range.first > next) gaps.ranges_.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= last_character) gaps.ranges_.push_back({next, last_character});
  return gaps;
}

CharacterSet CharacterSet::without(const CharacterSet& other) const {
  std::vector<CharacterRange> outside = complement().ranges_;
  outside.insert(outside.end(), other.ranges_.begin(), other.ranges_.end());
  return CharacterSet(std::move(outside)).complement();
}

bool CharacterSet::contains(char32_t character) const {
  const auto found = std::ranges::lower_bound(ranges_, character, {}, &CharacterRange::last);
  return found != ranges_.end() && found->first <= character;
}

}  // namespace caravan::grammar
