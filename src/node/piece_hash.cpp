#include "node/piece_hash.h"

#include <xxhash.h>

namespace caravan {

std::string ContentHash::text() const { return fmt::format("{:016x}{:016x}", high, low); }

ContentHash hash_bytes(std::span<const std::byte> bytes, uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {hash.low64, hash.high64};
}

ContentHash hash_piece(const Weight& weight, std::span<const std::byte> stored) {
  return hash_bytes(stored, uint64_t{static_cast<uint8_t>(weight.type)} << 32 | weight.columns);
}

}  // namespace caravan
