#include <algorithm>

#include "quant/block_fields.h"
#include "quant/codebooks.h"
#include "quant/unpack.h"

namespace caravan {
namespace {

/// The start of a Q4_K or Q5_K block: f16 scale, f16 scale of the minimums, and 12 bytes that hold
/// a 6-bit multiplier of each for eight groups. Those of the first four groups are the low bits of
/// bytes 0–3 and 4–7; the others take a nibble from bytes 8–11 and the two bits left over above.
void read_scales_and_minimums(const std::byte* block, IntegerBlock& out) {
  const auto multiplier = [packed = block + 4](size_t group, size_t of_minimum) {
    const auto own = std::to_integer<int>(packed[of_minimum * 4 + group % 4]);
    if (group < 4) return own & 63;
    return BitPlanes<4>::get(packed + 4 + group, of_minimum) | own >> 6 << 4;
  };
  for (size_t group = 0; group < 8; ++group) {
    out.scales[group] = load_f16(block) * static_cast<float>(multiplier(group, 0));
    out.minimums[group] = load_f16(block + 2) * static_cast<float>(multiplier(group, 1));
  }
}

}  // namespace

// A nibble for each group's scale and one for its minimum, two-bit codes, the two f16 scales.
void unpack_q2_k(const std::byte* block, IntegerBlock& out) {
  for (size_t group = 0; group < 16; ++group) {
    const auto both = std::to_integer<int>(block[group]);
    out.scales[group] = load_f16(block + 80) * static_cast<float>(both & 15);
    out.minimums[group] = load_f16(block + 82) * static_cast<float>(both >> 4);
  }
  std::fill_n(out.codes, 256, 0);
  BitPlanes<2, 32>::add(block + 16, 256, 1, out.codes);
}

// Third bits, low two bits, the multipliers' low four and high two bits, f16 scale.
void unpack_q3_k(const std::byte* block, IntegerBlock& out) {
  for (size_t group = 0; group < 16; ++group) {
    const int multiplier =
        BitPlanes<4, 8>::get(block + 96, group) | BitPlanes<2, 4>::get(block + 104, group) << 4;
    out.scales[group] = load_f16(block + 108) * static_cast<float>(multiplier - 32);
  }
  std::fill_n(out.codes, 256, -4);
  BitPlanes<2, 32>::add(block + 32, 256, 1, out.codes);
  BitPlanes<1, 32>::add(block, 256, 4, out.codes);
}

// Scales and minimums, nibbles.
void unpack_q4_k(const std::byte* block, IntegerBlock& out) {
  read_scales_and_minimums(block, out);
  std::fill_n(out.codes, 256, 0);
  BitPlanes<4, 32>::add(block + 16, 256, 1, out.codes);
}

// Scales and minimums, fifth bits, nibbles.
void unpack_q5_k(const std::byte* block, IntegerBlock& out) {
  read_scales_and_minimums(block, out);
  std::fill_n(out.codes, 256, 0);
  BitPlanes<4, 32>::add(block + 48, 256, 1, out.codes);
  BitPlanes<1, 32>::add(block + 16, 256, 16, out.codes);
}

// Low four bits, high two bits, a signed byte for each group, f16 scale.
void unpack_q6_k(const std::byte* block, IntegerBlock& out) {
  for (size_t group = 0; group < 16; ++group) {
    const auto multiplier = load_field<int8_t>(block + 192 + group);
    out.scales[group] = load_f16(block + 208) * static_cast<float>(multiplier);
  }
  std::fill_n(out.codes, 256, -32);
  BitPlanes<4, 64>::add(block, 256, 1, out.codes);
  BitPlanes<2, 32>::add(block + 128, 256, 16, out.codes);
}

// f16 scale, the multipliers' high two and low four bits, nibbles.
void unpack_iq4_xs(const std::byte* block, IntegerBlock& out) {
  for (size_t group = 0; group < 8; ++group) {
    const int multiplier = BitPlanes<4>::get(block + 4, group) | BitPlanes<2>::get(block + 2, group)
                                                                     << 4;
    out.scales[group] = load_f16(block) * static_cast<float>(multiplier - 32);
  }
  for (size_t i = 0; i < 256; ++i) out.codes[i] = iq4_values[BitPlanes<4, 16>::get(block + 8, i)];
}

}  // namespace caravan
