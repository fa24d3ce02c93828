#pragma once

#include <cstdint>

// The most that a user may ask of EngineOptions.

namespace caravan {

inline constexpr uint32_t max_context = 1 << 24;
inline constexpr uint32_t max_sequences = 256;
inline constexpr uint32_t max_threads = 1024;

}  // namespace caravan
