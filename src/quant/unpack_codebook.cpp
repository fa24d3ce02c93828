#include "quant/block_fields.h"
#include "quant/codebooks.h"
#include "quant/unpack.h"

// A block is 32 octets of eight values. An octet is one entry of a codebook, or two for IQ3.

namespace caravan {
namespace {

unsigned byte_at(const std::byte* bytes, size_t index) {
  return std::to_integer<unsigned>(bytes[index]);
}

/// All these types multiply the block's scale by an odd number.
float odd_multiple(float scale, unsigned stored) {
  return scale * static_cast<float>(2 * stored + 1);
}

/// An entry's values, negated where `signs` has a bit set.
template <class Book>
void read_signed_entry(const Book& book, size_t entry, unsigned signs, int8_t* codes) {
  for (size_t i = 0; i < Book::width; ++i) {
    const int8_t value = book.value(entry, i);
    codes[i] = (signs >> i & 1) != 0 ? static_cast<int8_t>(-value) : value;
  }
}

/// IQ1's values are −1, 0 or 1, all moved up or down by an eighth: here they count eighths.
void read_shifted_entry(size_t entry, bool down, int8_t* codes) {
  for (size_t i = 0; i < 8; ++i) {
    codes[i] = static_cast<int8_t>(8 * iq1_codebook.value(entry, i) + (down ? -1 : 1));
  }
}

/// The XXS types have a word for each group: four times seven sign bits, then its multiplier.
unsigned signs_in_word(uint32_t word, size_t octet) {
  return signs_with_parity(word >> (octet % 4 * 7) & 127);
}

void read_iq2_scales(const std::byte* block, const std::byte* multipliers, IntegerBlock& out) {
  for (size_t group = 0; group < 16; ++group) {
    out.scales[group] = odd_multiple(load_f16(block) / 8, BitPlanes<4>::get(multipliers, group));
  }
}

}  // namespace

// f16 scale, the entries' low bytes, and 16 bits a group: four times an entry's three high bits,
// a three-bit multiplier, the shift.
void unpack_iq1_s(const std::byte* block, IntegerBlock& out) {
  for (size_t octet = 0; octet < 32; ++octet) {
    const unsigned word = load_field<uint16_t>(block + 34 + octet / 4 * 2);
    out.scales[octet / 4] = odd_multiple(load_f16(block) / 8, word >> 12 & 7);
    const unsigned entry = byte_at(block + 2, octet) | (word >> (octet % 4 * 3) & 7) << 8;
    read_shifted_entry(entry, word >> 15 != 0, out.codes + octet * 8);
  }
}

// The entries' low bytes, a nibble an octet (three high bits, the shift), and four 16-bit words,
// each with four three-bit multipliers and one nibble of the f16 scale.
void unpack_iq1_m(const std::byte* block, IntegerBlock& out) {
  const auto words = load_field<std::array<uint16_t, 4>>(block + 48);
  unsigned half = 0;
  for (size_t i = 0; i < 4; ++i) half |= words[i] >> 12 << (4 * i);
  const float scale = f16_to_f32(static_cast<uint16_t>(half)) / 8;
  for (size_t group = 0; group < 16; ++group) {
    out.scales[group] = odd_multiple(scale, words[group / 4] >> (group % 4 * 3) & 7);
  }
  for (size_t octet = 0; octet < 32; ++octet) {
    const unsigned nibble = BitPlanes<4>::get(block + 32, octet);
    read_shifted_entry(byte_at(block, octet) | (nibble & 7) << 8, nibble >= 8,
                       out.codes + octet * 8);
  }
}

// f16 scale, then for each group four entries and its word.
void unpack_iq2_xxs(const std::byte* block, IntegerBlock& out) {
  for (size_t octet = 0; octet < 32; ++octet) {
    const std::byte* group = block + 2 + octet / 4 * 8;
    const auto word = load_field<uint32_t>(group + 4);
    out.scales[octet / 4] = odd_multiple(load_f16(block) / 8, word >> 28);
    read_signed_entry(iq2_xxs_codebook, byte_at(group, octet % 4), signs_in_word(word, octet),
                      out.codes + octet * 8);
  }
}

// f16 scale, a nine-bit entry and seven sign bits for each octet, four-bit multipliers.
void unpack_iq2_xs(const std::byte* block, IntegerBlock& out) {
  read_iq2_scales(block, block + 66, out);
  for (size_t octet = 0; octet < 32; ++octet) {
    const unsigned word = load_field<uint16_t>(block + 2 + octet * 2);
    read_signed_entry(iq2_xs_codebook, word & 511, signs_with_parity(word >> 9),
                      out.codes + octet * 8);
  }
}

// f16 scale, the entries' low bytes, signs, the entries' high two bits, four-bit multipliers.
void unpack_iq2_s(const std::byte* block, IntegerBlock& out) {
  read_iq2_scales(block, block + 74, out);
  for (size_t octet = 0; octet < 32; ++octet) {
    const unsigned entry = byte_at(block + 2, octet) | BitPlanes<2>::get(block + 66, octet) << 8;
    read_signed_entry(iq2_s_codebook, entry, byte_at(block + 34, octet), out.codes + octet * 8);
  }
}

// f16 scale, entries, the groups' words.
void unpack_iq3_xxs(const std::byte* block, IntegerBlock& out) {
  for (size_t quad = 0; quad < 64; ++quad) {
    const auto word = load_field<uint32_t>(block + 66 + quad / 8 * 4);
    out.scales[quad / 8] = odd_multiple(load_f16(block) / 4, word >> 28);
    read_signed_entry(iq3_xxs_codebook, byte_at(block + 2, quad),
                      signs_in_word(word, quad / 2) >> (quad % 2 * 4), out.codes + quad * 4);
  }
}

// f16 scale, the entries' low bytes, their ninth bits, signs, four-bit multipliers.
void unpack_iq3_s(const std::byte* block, IntegerBlock& out) {
  for (size_t group = 0; group < 8; ++group) {
    out.scales[group] = odd_multiple(load_f16(block), BitPlanes<4>::get(block + 106, group));
  }
  for (size_t quad = 0; quad < 64; ++quad) {
    const unsigned entry = byte_at(block + 2, quad) | BitPlanes<1>::get(block + 66, quad) << 8;
    read_signed_entry(iq3_s_codebook, entry, BitPlanes<4>::get(block + 74, quad),
                      out.codes + quad * 4);
  }
}

}  // namespace caravan
