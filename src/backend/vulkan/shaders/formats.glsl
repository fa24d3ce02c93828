// Reads the tiles of kernels/tile.h. A thread has four neighbouring rows, one in each component, so
// every load takes 16 bytes and four threads take a line. All branches on the format are settled
// when a pipeline is made.

// As in `WeightType`.
const uint f32 = 0, f16 = 1, bf16 = 2, q4_0 = 3, q4_1 = 4, q5_0 = 5, q5_1 = 6, q8_0 = 7, q2_k = 8,
           q3_k = 9, q4_k = 10, q5_k = 11, q6_k = 12, iq4_nl = 13, iq4_xs = 14, mxfp4 = 15,
           q4_z32 = 25, q4_z128 = 26, q4_f32 = 27;

// The fields of a format, as `format_of` packs them.
uint type_of(uint format) { return format & 31; }
uint small_bytes(uint format) { return format >> 5 & 7; }
uint word_count(uint format) { return format >> 8 & 63; }
uint block_groups(uint format) { return format >> 14 & 15; }
bool scales_halves(uint format) { return (format >> 18 & 1) != 0; }
bool has_minimum(uint format) { return (format >> 19 & 1) != 0; }
bool has_int8_input(uint format) { return (format >> 20 & 1) != 0; }

bool is_float(uint format) { return type_of(format) <= bf16; }

// So many neighbouring groups of 32 columns share words, and are best read by one thread.
uint span_groups(uint format) {
  const uint type = type_of(format);
  return scales_halves(format) ? 4 : type == q4_k || type == q5_k || type == iq4_xs ? 2 : 1;
}

// A weight is scale · (code − zero) − minimum.
int zero_of(uint format) {
  const uint type = type_of(format);
  return type == q4_0 || type == q4_f32 ? 8 : type == q5_0 ? 16 : type == q3_k ? 4
       : type == q6_k ? 32 : 0;
}

// 32 columns of the thread's rows.
struct Group {
  uint format;
  uint block;   // In units of 16 bytes.
  uint span;    // Within the block.
  uint member;  // Within the span.
};

#define row_quad (thread % 8)

Group group_at(uint format, uint tile, uint span, uint member) {
  const uint spans = block_groups(format) / span_groups(format);
  const uint size =
      is_float(format) ? 64 * small_bytes(format) : 2 * small_bytes(format) + 8 * word_count(format);
  return Group(format, tile + span / spans * size, span % spans, member);
}

uint place_in_block(Group g) { return g.span * span_groups(g.format) + g.member; }

uvec4 word(Group g, uint index) {
  return slab_quads[g.block + 2 * small_bytes(g.format) + row_quad / 4 * 4 * word_count(g.format) +
                    row_quad % 4 + 4 * index];
}

// `count` bits from each byte of a word.
uvec4 bits(Group g, uint index, uint from, uint count) {
  return word(g, index) >> from & ((1u << count) - 1) * 0x01010101u;
}

uvec4 nibbles(Group g, uint first, uint quad) { return bits(g, first + quad % 4, quad / 4 * 4, 4); }

uvec2 short_field(Group g, uint index) { return slab_pairs[2 * g.block + 8 * index + row_quad]; }
vec4 half_field(Group g, uint index) { return halves_of(short_field(g, index)); }
uvec4 widened(uvec2 shorts) { return shorts.xxyy >> uvec4(0, 16, 0, 16) & 0xFFFFu; }

uvec4 either(uvec4 a, uvec4 b, uvec4 mask) { return a ^ ((a ^ b) & mask); }

uvec4 one_of_four(uint entries, uvec4 odd, uvec4 upper) {
  const uvec4 each = (uvec4(entries) >> uvec4(0, 8, 16, 24) & 0xFFu) * 0x01010101u;
  return either(either(each.xxxx, each.yyyy, odd), either(each.zzzz, each.wwww, odd), upper);
}

uvec4 byte_mask(uvec4 indices, uint bit) {
  const uvec4 ones = indices >> bit & 0x01010101u;
  return (ones << 8) - ones;
}

// Looks each byte up in a table of 16. GLSL has no byte shuffle, and selecting by bits takes less
// time than a load for each weight.
uvec4 look_up(uvec4 table, uvec4 indices) {
  const uvec4 ones = byte_mask(indices, 0), twos = byte_mask(indices, 1);
  const uvec4 fours = byte_mask(indices, 2);
  return either(either(one_of_four(table.x, ones, twos), one_of_four(table.y, ones, twos), fours),
                either(one_of_four(table.z, ones, twos), one_of_four(table.w, ones, twos), fours),
                byte_mask(indices, 3));
}

// `iq4_values` and `mxfp4_values`, as bytes.
const uvec4 iq4_table = uvec4(0xBFAD9881u, 0xF6EADDCFu, 0x26190D01u, 0x71594535u);
const uvec4 mxfp4_table = uvec4(0x03020100u, 0x0C080604u, 0xFDFEFF00u, 0xF4F8FAFCu);

// Codes 4 · quad to 4 · quad + 3 of each row, a signed byte each.
uvec4 codes_of(Group g, uint quad) {
  const uint type = type_of(g.format);
  const uint place = place_in_block(g);
  if (type == q8_0) return word(g, quad);
  if (type == q5_0 || type == q5_1) return nibbles(g, 1, quad) | bits(g, 0, quad, 1) << 4;
  if (type == q2_k) return bits(g, 4 + 8 * g.span + quad, 2 * g.member, 2);
  if (type == q3_k) {
    return bits(g, 8 + 8 * g.span + quad, 2 * g.member, 2) | bits(g, quad, place, 1) << 2;
  }
  if (type == q4_k) return bits(g, 3 + 8 * g.span + quad, 4 * g.member, 4);
  if (type == q5_k) {
    return bits(g, 11 + 8 * g.span + quad, 4 * g.member, 4) | bits(g, 3 + quad, place, 1) << 4;
  }
  if (type == q6_k) {
    return bits(g, 16 * g.span + g.member % 2 * 8 + quad, g.member / 2 * 4, 4) |
           bits(g, 32 + 8 * g.span + quad, 2 * g.member, 2) << 4;
  }
  const uvec4 plain = nibbles(g, (type == iq4_xs ? 1 : 0) + 4 * place, quad);
  if (type != iq4_nl && type != iq4_xs && type != mxfp4) return plain;
  return look_up(type == mxfp4 ? mxfp4_table : iq4_table, plain);
}

// Q4_K's and Q5_K's multiplier of the scale (0) or of the minimum (1).
vec4 six_bits(Group g, uint which) {
  const uint shift = place_in_block(g) % 4 * 8;
  const uvec4 own = word(g, which) >> shift;
  const uvec4 late = (word(g, 2) >> shift + 4 * which & 15u) | (own >> 2 & 48u);
  return vec4(g.span < 2 ? own & 63u : late);
}

// Of the group's first or second 16 columns.
void read_scales(Group g, uint side, out vec4 scale, out vec4 minimum) {
  const uint type = type_of(g.format);
  const uint shift = g.member % 2 * 16 + side * 8;
  minimum = has_minimum(g.format) ? half_field(g, 1) : vec4(0);
  if (type == q4_f32) {
    scale = uintBitsToFloat(slab_quads[g.block + row_quad]);
  } else if (type == mxfp4) {
    const uvec4 exponent = uvec4(slab_words[4 * g.block + row_quad]) >> uvec4(0, 8, 16, 24) & 0xFFu;
    scale = uintBitsToFloat(max(exponent, 1u) - 1u << 23);  // The two subnormal scales become 0.
  } else {
    scale = half_field(g, 0);
  }
  if (type == q4_1 || type == q5_1) {
    minimum = -minimum;
  } else if (type == q4_z32 || type == q4_z128) {
    minimum *= scale;
  } else if (type == q2_k) {
    const uvec4 both = word(g, 2 * g.span + g.member / 2) >> shift;
    scale *= vec4(both & 15u);
    minimum *= vec4(both >> 4 & 15u);
  } else if (type == q3_k) {
    const uvec4 low = word(g, 24 + g.member / 2) >> shift + 4 * g.span & 15u;
    const uvec4 high = word(g, 26) >> shift + 4 * g.span + g.member / 2 * 2 & 3u;
    scale *= vec4(low | high << 4) - 32;
  } else if (type == q4_k || type == q5_k) {
    scale *= six_bits(g, 0);
    minimum *= six_bits(g, 1);
  } else if (type == q6_k) {
    scale *= vec4(ivec4(word(g, 48 + 2 * g.span + g.member / 2) << 24 - shift) >> 24);
  } else if (type == iq4_xs) {
    const uint place = place_in_block(g);
    const uvec4 high = widened(short_field(g, 1)) >> 2 * place & 3u;
    scale *= vec4((word(g, 0) >> 4 * place & 15u) | high << 4) - 32;
  }
}

vec4 float_column(Group g, uint column) {
  const uint type = type_of(g.format);
  if (type == f32) return uintBitsToFloat(slab_quads[g.block + 8 * column + row_quad]);
  const uvec2 shorts = short_field(g, column);
  return type == f16 ? halves_of(shorts) : uintBitsToFloat(widened(shorts) << 16);
}
