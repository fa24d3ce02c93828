#include <algorithm>
#include <bit>

#include "quant/block_fields.h"
#include "quant/codebooks.h"
#include "quant/unpack.h"

namespace caravan {
namespace {

/// Each 16 bytes hold 32 codes: the first 16 in the low nibbles.
void read_nibbles(const std::byte* bytes, size_t count, int8_t offset, IntegerBlock& out) {
  std::fill_n(out.codes, count, offset);
  BitPlanes<4, 16>::add(bytes, count, 1, out.codes);
}

void read_table_nibbles(const std::byte* bytes, const std::array<int8_t, 16>& table,
                        IntegerBlock& out) {
  for (size_t i = 0; i < 32; ++i) out.codes[i] = table[BitPlanes<4, 16>::get(bytes, i)];
}

/// A byte is a fraction of 256 whose base-3 digits are codes. Digit d of byte i is code
/// d · `bytes` + i.
void read_trits(const std::byte* from, size_t bytes, size_t digits, int8_t* codes) {
  for (size_t i = 0; i < bytes; ++i) {
    auto fraction = std::to_integer<int>(from[i]);
    for (size_t digit = 0; digit < digits; ++digit) {
      codes[digit * bytes + i] = static_cast<int8_t>((fraction * 3 >> 8) - 1);
      fraction = fraction * 3 & 0xFF;
    }
  }
}

/// f16 scale, f16 zero, nibbles.
void unpack_with_zero(const std::byte* block, size_t count, IntegerBlock& out) {
  const float scale = load_f16(block);
  std::fill_n(out.scales, count / 32, scale);
  std::fill_n(out.minimums, count / 32, scale * load_f16(block + 2));
  read_nibbles(block + 4, count, 0, out);
}

}  // namespace

// f16 scale, nibbles.
void unpack_q4_0(const std::byte* block, IntegerBlock& out) {
  out.scales[0] = load_f16(block);
  read_nibbles(block + 2, 32, -8, out);
}

// f16 scale, f16 offset, nibbles.
void unpack_q4_1(const std::byte* block, IntegerBlock& out) {
  out.scales[0] = load_f16(block);
  out.minimums[0] = -load_f16(block + 2);
  read_nibbles(block + 4, 32, 0, out);
}

// f16 scale, fifth bits, nibbles.
void unpack_q5_0(const std::byte* block, IntegerBlock& out) {
  out.scales[0] = load_f16(block);
  read_nibbles(block + 6, 32, -16, out);
  BitPlanes<1>::add(block + 2, 32, 16, out.codes);
}

// f16 scale, f16 offset, fifth bits, nibbles.
void unpack_q5_1(const std::byte* block, IntegerBlock& out) {
  out.scales[0] = load_f16(block);
  out.minimums[0] = -load_f16(block + 2);
  read_nibbles(block + 8, 32, 0, out);
  BitPlanes<1>::add(block + 4, 32, 16, out.codes);
}

// f16 scale, signed bytes.
void unpack_q8_0(const std::byte* block, IntegerBlock& out) {
  out.scales[0] = load_f16(block);
  std::memcpy(out.codes, block + 2, 32);
}

// f16 scale, nibbles.
void unpack_iq4_nl(const std::byte* block, IntegerBlock& out) {
  out.scales[0] = load_f16(block);
  read_table_nibbles(block + 2, iq4_values, out);
}

// An exponent e, nibbles. The table is doubled, so the scale is 2^(e − 128): subnormal below e = 2.
void unpack_mxfp4(const std::byte* block, IntegerBlock& out) {
  const auto exponent = std::to_integer<uint32_t>(block[0]);
  out.scales[0] = std::bit_cast<float>(exponent < 2 ? 0x200000U << exponent : (exponent - 1) << 23);
  read_table_nibbles(block + 1, mxfp4_values, out);
}

// 32 and 16 bytes of five trits, 4 bytes of four trits, f16 scale.
void unpack_tq1_0(const std::byte* block, IntegerBlock& out) {
  std::fill_n(out.scales, 8, load_f16(block + 52));
  read_trits(block, 32, 5, out.codes);
  read_trits(block + 32, 16, 5, out.codes + 160);
  read_trits(block + 48, 4, 4, out.codes + 240);
}

// Two-bit codes, f16 scale.
void unpack_tq2_0(const std::byte* block, IntegerBlock& out) {
  std::fill_n(out.scales, 8, load_f16(block + 64));
  std::fill_n(out.codes, 256, -1);
  BitPlanes<2, 32>::add(block, 256, 1, out.codes);
}

void unpack_q4_z32(const std::byte* block, IntegerBlock& out) { unpack_with_zero(block, 32, out); }

void unpack_q4_z128(const std::byte* block, IntegerBlock& out) {
  unpack_with_zero(block, 128, out);
}

// f32 scale, nibbles.
void unpack_q4_f32(const std::byte* block, IntegerBlock& out) {
  out.scales[0] = load_field<float>(block);
  read_nibbles(block + 4, 32, -8, out);
}

}  // namespace caravan
