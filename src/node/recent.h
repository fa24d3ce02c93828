#pragma once

#include <algorithm>
#include <vector>

namespace caravan {

/// How many Steps `--stats` can look back on.
inline constexpr size_t remembered_steps = 8192;

/// One record for each of the latest Steps. Adding one allocates nothing.
template <class Record>
class Recent {
 public:
  Recent() { records_.reserve(remembered_steps); }

  void add(const Record& record) {
    if (records_.size() < remembered_steps) return records_.push_back(record);
    records_[oldest_] = record;
    oldest_ = (oldest_ + 1) % remembered_steps;
  }

  /// The oldest first.
  std::vector<Record> list() const {
    std::vector<Record> ordered(records_.size());
    std::rotate_copy(records_.begin(), records_.begin() + oldest_, records_.end(), ordered.begin());
    return ordered;
  }

 private:
  std::vector<Record> records_;
  size_t oldest_ = 0;
};

}  // namespace caravan
