#pragma once

#include <cstdint>

namespace caravan {

/// SplitMix64's output for state `x`: a bijection in which every bit moves every other.
/// Seeds, hashes and noise rest on it, so it can never change.
constexpr uint64_t mix64(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace caravan
