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
  return type == q4_0 || type == q4_f32 ? 8 : type == q5_0 || type == mxfp4 ? 16
       : type == q3_k ? 4 : type == q6_k ? 32 : 0;
}

// 32 columns of the thread's rows. Offsets count 16 bytes.
struct Group {
  uint format;
  uint block;
  uint words;   // The first of the thread's rows.
  uint span;    // Within the block.
  uint member;  // Within the span.
  uint place;   // Within the block.
};

#define row_quad (thread % 8)
#define word(g, index) slab_quads[g.words + 4 * (index)]
#define short_field(g, index) slab_pairs[2 * g.block + 8 * (index) + row_quad]

Group group_at(uint format, uint tile, uint span, uint member) {
  const uint members = span_groups(format);
  const uint spans = block_groups(format) / members;
  const uint fields = 2 * small_bytes(format);
  const uint words = word_count(format);
  const uint block = tile + span / spans * (is_float(format) ? 32 * fields : fields + 8 * words);
  return Group(format, block, block + fields + row_quad / 4 * 4 * words + row_quad % 4, span % spans,
               member, span % spans * members + member);
}

const uint each_byte = 0x01010101u;

uvec4 widened(uvec2 shorts) { return shorts.xxyy >> uvec4(0, 16, 0, 16) & 0xFFFFu; }

// `iq4_values`, as bytes.
const uvec4 iq4_table = uvec4(0xBFAD9881u, 0xF6EADDCFu, 0x26190D01u, 0x71594535u);

bool is_iq4(uint format) { return type_of(format) == iq4_nl || type_of(format) == iq4_xs; }

// An entry of that table. GLSL has no byte shuffle, so the shader keeps it in shared memory.
uint iq4_code(uint index);

uvec4 iq4_codes(uvec4 indices) {
  uvec4 codes = uvec4(0);
  [[unroll]] for (uint i = 0; i < 16; ++i) {
    codes[i / 4] |= iq4_code(indices[i / 4] >> i % 4 * 8 & 15) << i % 4 * 8;
  }
  return codes;
}

// 16 plus `mxfp4_values`: three bits give 0, 1, 2, 3, 4, 6, 8 or 12, and the fourth is a sign.
uvec4 mxfp4_codes(uvec4 indices) {
  const uvec4 beyond_four = indices & (indices >> 2 & each_byte) * 3;
  const uvec4 magnitudes =
      (indices & 7 * each_byte) + beyond_four + (beyond_four & beyond_four << 1 & 2 * each_byte);
  const uvec4 negative = (indices >> 3 & each_byte) * 15;
  return (magnitudes ^ negative) + 16 * each_byte - negative;
}

// Codes 4 · quad to 4 · quad + 3 of each row, a signed byte each. They are made of some low bits and
// some high bits from each byte of a word, each given as (word, first bit, bit count).
uvec4 codes_of(Group g, uint quad) {
  const uint type = type_of(g.format);
  const uint in_span = 8 * g.span + quad;
  uvec3 low = uvec3(4 * g.place + quad % 4, quad / 4 * 4, 4);
  uvec3 high = uvec3(0);
  if (type == q8_0) {
    low = uvec3(quad, 0, 8);
  } else if (type == q5_0 || type == q5_1) {
    low.x += 1;
    high = uvec3(0, quad, 1);
  } else if (type == iq4_xs) {
    low.x += 1;
  } else if (type == q2_k) {
    low = uvec3(4 + in_span, 2 * g.member, 2);
  } else if (type == q3_k) {
    low = uvec3(8 + in_span, 2 * g.member, 2);
    high = uvec3(quad, g.place, 1);
  } else if (type == q4_k) {
    low = uvec3(3 + in_span, 4 * g.member, 4);
  } else if (type == q5_k) {
    low = uvec3(11 + in_span, 4 * g.member, 4);
    high = uvec3(3 + quad, g.place, 1);
  } else if (type == q6_k) {
    low = uvec3(16 * g.span + g.member % 2 * 8 + quad, g.member / 2 * 4, 4);
    high = uvec3(32 + in_span, 2 * g.member, 2);
  }
  uvec4 codes = word(g, low.x) >> low.y & ((1u << low.z) - 1) * each_byte;
  if (high.z != 0) codes |= (word(g, high.x) >> high.y & ((1u << high.z) - 1) * each_byte) << low.z;
  if (is_iq4(g.format)) codes = iq4_codes(codes);
  if (type == mxfp4) codes = mxfp4_codes(codes);
  return codes;
}

// A driver may take subnormal halves for zero, and the K types' scales are often that small. So
// those get the least exponent, and what that adds is taken off again.
vec4 exact_halves_of(uvec2 pair) {
  const uvec2 lift = (~((pair & 0x7C007C00u) + 0x7C007C00u) & 0x80008000u) >> 5;
  return halves_of(pair | lift) - halves_of((pair & 0x80008000u) | lift);
}

// Of the group's first or second 16 columns.
void read_scales(Group g, uint side, out vec4 scale, out vec4 minimum) {
  const uint type = type_of(g.format);
  const uint shift = g.member % 2 * 16 + side * 8;
  minimum = has_minimum(g.format) ? exact_halves_of(short_field(g, 1)) : vec4(0);
  if (type == q4_f32) {
    scale = uintBitsToFloat(slab_quads[g.block + row_quad]);
  } else if (type == mxfp4) {
    const uvec4 exponent = uvec4(slab_words[4 * g.block + row_quad]) >> uvec4(0, 8, 16, 24) & 0xFFu;
    scale = uintBitsToFloat(max(exponent, 1u) - 1u << 23);  // The two subnormal scales become 0.
  } else {
    scale = exact_halves_of(short_field(g, 0));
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
    // Six bits each. The last four groups have a nibble, and the bits that the first four leave.
    const uint byte = g.place % 4 * 8;
    const uvec4 scales = word(g, 0) >> byte, minimums = word(g, 1) >> byte, late = word(g, 2) >> byte;
    scale *= vec4(g.span < 2 ? scales & 63u : (late & 15u) | (scales >> 2 & 48u));
    minimum *= vec4(g.span < 2 ? minimums & 63u : (late >> 4 & 15u) | (minimums >> 2 & 48u));
  } else if (type == q6_k) {
    scale *= vec4(ivec4(word(g, 48 + 2 * g.span + g.member / 2) << 24 - shift) >> 24);
  } else if (type == iq4_xs) {
    const uvec4 high = widened(short_field(g, 1)) >> 2 * g.place & 3u;
    scale *= vec4((word(g, 0) >> 4 * g.place & 15u) | high << 4) - 32;
  }
}

vec4 float_column(Group g, uint column) {
  const uint type = type_of(g.format);
  if (type == f32) return uintBitsToFloat(slab_quads[g.block + 8 * column + row_quad]);
  const uvec2 shorts = short_field(g, column);
  return type == f16 ? halves_of(shorts) : uintBitsToFloat(widened(shorts) << 16);
}
