#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace caravan {

struct Bytes {
  uint64_t count = 0;

  constexpr Bytes& operator+=(Bytes other) {
    count += other.count;
    return *this;
  }
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return a += b; }
  friend constexpr auto operator<=>(Bytes, Bytes) = default;
};

constexpr Bytes kibibytes(uint64_t count) { return {count << 10}; }
constexpr Bytes mebibytes(uint64_t count) { return {count << 20}; }

/// "17 bytes", "1.5 GiB".
std::string to_string(Bytes size);

/// Reads "900M", "1.5G" or "2GiB", all in powers of 1024; nothing if it is no such size.
std::optional<Bytes> parse_size(const std::string& text);

using TokenId = uint32_t;

/// A node's place in its cluster.
enum class Rank : uint16_t { coordinator = 0 };
constexpr uint32_t index_of(Rank rank) { return static_cast<uint32_t>(rank); }
constexpr Rank rank_at(uint64_t index) { return static_cast<Rank>(index); }

/// The half-open interval [begin, end).
struct Range {
  uint32_t begin = 0;
  uint32_t end = 0;

  constexpr uint32_t size() const { return end - begin; }
  constexpr bool empty() const { return begin >= end; }
  constexpr bool contains(Range other) const {
    return other.empty() || (begin <= other.begin && other.end <= end);
  }
  friend constexpr bool operator==(Range, Range) = default;
};

}  // namespace caravan
