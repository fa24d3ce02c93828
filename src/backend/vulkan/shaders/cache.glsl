// The cache's pages. They are as large as the processor's, and differ so that no two positions share
// a word: keys lie as [four dimensions][position], values as [position][dimension], and then for q8
// a word for each [block of dimensions][position] has the key's scale and the value's.

layout(constant_id = 0) const uint cache_type = 0;
layout(constant_id = 1) const uint head_size = 4;

// As in `CacheType`.
const uint cache_f32 = 0, cache_f16 = 1, cache_q8 = 2, cache_fp8 = 3;

const uint head_quads = head_size / 4;
const uint quad_words = cache_type == cache_f32 ? 4 : cache_type == cache_f16 ? 2 : 1;

TokenEntry token_entry(CachePlace cache, uint token) {
  const uvec4 words = work_quads[cache.tokens / 4 + token];
  return TokenEntry(words.x, words.y, words.z, words.w);
}

uint page_table_of(CachePlace cache, uint token) {
  const TokenEntry entry = token_entry(cache, token);
  return entry.page_tables + cache.pool * ((entry.position + entry.run_end - token + 31) / 32);
}

uint page_at(CachePlace cache, uint table, uint head, uint position) {
  return cache.start + head * cache.head_stride +
         work_words[table + position / 32] * cache.page_stride;
}

// These count from the start of a page. `side` is 0 for a key and 1 for a value.
uint quad_at(uint side, uint slot, uint quad) {
  return (side == 0 ? 32 * quad + slot : (32 + slot) * head_quads + quad) * quad_words;
}
uint scales_at(uint slot, uint quad) { return 64 * head_quads + quad / 8 * 32 + slot; }

vec4 cached(uint page, uint side, uint slot, uint quad) {
  const uint at = page + quad_at(side, slot, quad);
  if (cache_type == cache_f32) return uintBitsToFloat(slab_quads[at / 4]);
  if (cache_type == cache_f16) return halves_of(slab_pairs[at / 2]);
  const uint codes = slab_words[at];
  if (cache_type == cache_q8) {
    return bytes_of(codes) * unpackHalf2x16(slab_words[page + scales_at(slot, quad)])[side];
  }
  const uvec2 alternate = uvec2(codes << 8, codes);
  const vec4 values = halves_of((alternate & 0x80008000u) | (alternate & 0x7F007F00u) >> 1).xzyw * 256;
  return mix(values, vec4(not_a_number()), greaterThan(abs(values), vec4(448)));
}
