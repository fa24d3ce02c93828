#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/byte_source.h"

// What distributed-llama's two kinds of file have in common: both start with 32-bit integers.

namespace caravan::dllama {

inline constexpr uint32_t max_header_bytes = 4096;

/// The first integer; nothing if the file is shorter than one.
std::optional<uint32_t> read_magic(const ByteSource& file);

std::vector<uint32_t> read_words(const ByteSource& file, uint64_t offset, uint32_t count);

/// A header of numbered fields.
class Fields {
 public:
  /// Reads a magic, the header's size, and pairs of a key and a value. Fails on a key above
  /// `last_key`, since it may change the meaning of all else.
  static Fields read_pairs(const ByteSource& file, uint32_t last_key);
  /// Reads a header of fixed layout, whose words have these keys, from `offset` on.
  static Fields read_fixed(const ByteSource& file, uint32_t offset,
                           const std::vector<uint32_t>& keys);

  std::optional<uint32_t> find(uint32_t key) const;
  uint32_t get(uint32_t key, uint32_t fallback = 0) const { return find(key).value_or(fallback); }
  void set(uint32_t key, uint32_t value) { values_[key] = value; }
  /// Where the header ends in its file.
  uint32_t end() const { return end_; }

 private:
  std::map<uint32_t, uint32_t> values_;
  uint32_t end_ = 0;
};

}  // namespace caravan::dllama
