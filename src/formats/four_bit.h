#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/units.h"
#include "formats/tensor.h"

// MLC, GPTQ and AWQ keep a matrix's 4-bit codes, its scales and its zero points in separate arrays.
// These views join them into blocks as rows are read, and change no weight's value.

namespace caravan {

inline constexpr uint32_t codes_per_word = 8;
inline constexpr uint32_t codes_per_block = 32;

constexpr uint32_t nibble_of(uint32_t word, uint32_t place) { return word >> (4 * place) & 15; }

/// Gives each nibble of `word` a byte.
constexpr uint64_t spread_nibbles(uint32_t word) {
  uint64_t bits = word;
  bits = (bits | bits << 16) & 0x0000FFFF0000FFFF;
  bits = (bits | bits << 8) & 0x00FF00FF00FF00FF;
  return (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F;
}

/// Gives some rows of a matrix of integers, one after another.
template <class Integer>
using IntegerRows = std::function<std::vector<Integer>(Range rows)>;

/// The bits of `words`, which is called f32 only because its values have four bytes.
IntegerRows<uint32_t> word_rows(Tensor words);

/// Without a minimum, a weight is (its code − a zero point) × its group's scale.
struct FourBitMatrix {
  /// Column k is nibble k mod 8, from the lowest, of word k / 8 of its row.
  IntegerRows<uint32_t> codes;
  /// A float matrix with one value for each row and group.
  Tensor scales;
  /// The group of each 32 columns.
  std::vector<uint32_t> block_groups;
};

/// Whether f16 holds all of `scales` exactly. Reads them, unless they are f16 already.
bool fit_in_f16(const Tensor& scales);

/// For one `zero_point` throughout, 7 or 8: Q4_0 if the scales fit in f16, and else Q4_F32.
Tensor symmetric_tensor(FourBitMatrix source, uint32_t zero_point);

/// Whether each 128 columns are of one group.
bool has_groups_of_128(const FourBitMatrix& matrix);

/// For a zero point with each scale, which must fit in f16: Q4_Z128 if the groups allow it, and
/// else Q4_Z32.
Tensor asymmetric_tensor(FourBitMatrix source, IntegerRows<uint8_t> zero_points);

/// For weights that are code × scale + minimum, with a minimum for each scale: Q4_1 if both fit in
/// f16, and else F32.
Tensor minimum_tensor(FourBitMatrix source, Tensor minimums);

}  // namespace caravan
