#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace caravan {

/// Many short strings, end to end: a third of the memory that a vector of them would take.
class StringList {
 public:
  StringList() = default;
  StringList(std::initializer_list<std::string_view> strings) {
    for (const std::string_view text : strings) push_back(text);
  }

  /// The caller keeps the total under 4 GiB.
  void push_back(std::string_view text) {
    bytes_ += text;
    ends_.push_back(static_cast<uint32_t>(bytes_.size()));
  }
  void shrink_to_fit() {
    bytes_.shrink_to_fit();
    ends_.shrink_to_fit();
  }

  uint32_t size() const { return static_cast<uint32_t>(ends_.size()); }
  bool empty() const { return ends_.empty(); }
  std::string_view operator[](size_t index) const {
    const uint32_t begin = index == 0 ? 0 : ends_[index - 1];
    return {bytes_.data() + begin, ends_[index] - begin};
  }

  friend bool operator==(const StringList&, const StringList&) = default;

 private:
  std::string bytes_;
  std::vector<uint32_t> ends_;
};

}  // namespace caravan
