// What the host tells each shader, in push constants. This is both C++ and GLSL, so the two cannot
// disagree. Offsets and strides count 32-bit words. Vulkan promises room for 32 of them.

#ifndef CARAVAN_SHADER_PARAMETERS_H
#define CARAVAN_SHADER_PARAMETERS_H

#ifdef __cplusplus
#include <cstdint>
namespace caravan::vulkan {
using uint = uint32_t;
#endif

/// In a workgroup: the most that Vulkan promises.
const uint threads = 128;
/// The offset of something that an operation does not have.
const uint absent = 0xFFFFFFFFU;
/// A workgroup of the tiled product multiplies so many tiles by so many tokens.
const uint tiled_tiles = 4;
const uint tiled_tokens = 32;
/// A task of a routed product has its expert above these bits, and its first slot in them.
const uint slot_bits = 22;

/// A buffer during one Step. `start` is where block 0 would lie, modulo 2^32.
struct View {
  uint start;
  uint block_stride;  ///< 0 if there is no such buffer.
  uint row_stride;
};

struct Factor {
  uint weights;  ///< The first tile.
  uint input_start;
  uint bias;
};

struct ProjectParameters {
  uint tasks;
  uint first_task;
  Factor first;
  Factor up;
  uint tile_stride;
  uint first_tile;
  uint tiles;
  uint blocks;  ///< Of columns.
  uint rows;    ///< Of the input.
  uint chunks;  ///< Into which the rows are divided.
  uint factors;
  uint expert_starts;
  uint expert_tasks;
  uint bias_stride;  ///< From one expert's to the next.
  uint activation;
  float limit;
  uint accumulates;
  uint quantizes;
  View result;
};

struct NormParameters {
  uint tasks;  ///< One for each row.
  uint first_block;
  uint end_block;
  uint values_in_row;
  View source;  ///< Without it, `squares` is read instead of written.
  uint weights;
  uint bias;  ///< Makes it a LayerNorm.
  float epsilon;
  View floats;
  View quantized;
  View squares;
  uint factors;
};

/// Where a layer's cache lies, and how the Step's tokens find their pages.
struct CachePlace {
  uint start;  ///< Where head 0 would lie, modulo 2^32.
  uint head_stride;
  uint page_stride;
  uint pool;
  uint tokens;  ///< The table of `TokenEntry`s.
};

struct TokenEntry {
  uint position;
  uint page_tables;  ///< One for each pool, each with the pages up to the run's end.
  uint run_end;      ///< The token after its run.
  uint is_output;
};

struct HeadsParameters {
  uint tasks;  ///< One for each token and head.
  uint first_head;
  uint heads;
  View source;
  uint weights;
  float epsilon;
  View angles;
  uint pairs;
  View values;  ///< With these, the heads are keys, and both go into the cache.
  CachePlace cache;
};

struct AttendParameters {
  uint tasks;
  uint first_task;
  uint tokens;
  uint first_head;
  uint end_head;
  uint first_kv_head;
  uint kv_heads;
  uint group;  ///< Query heads for each KV head.
  uint parts;  ///< Into which the positions are divided.
  uint window;
  float scale;
  float soft_cap;
  uint sinks;
  uint outputs_only;
  uint padding;  ///< Zeros after the last head.
  View queries;
  View result;
  uint partials;  ///< [token][head][part], in place of `result` if there are several parts.
  CachePlace cache;
};

struct MergeParameters {
  uint tasks;
  uint tokens;
  uint first_block;
  uint end_block;
  uint first_head;
  uint end_head;
  uint head_size;
  uint parts;
  uint partials;
  View floats;
  View quantized;
};

struct RouteParameters {
  uint tasks;
  uint chooses;
  uint sorts;
  uint tokens;
  uint experts;
  uint active_experts;
  uint normalizes;
  uint task_slots;
  View scores;
  uint choices;
  /// The parts of a routing.
  uint starts;
  uint slot_tokens;
  uint slot_weights;
  uint token_slots;  ///< Each token's slots, in the order of their experts.
  uint expert_tasks;
};

/// result[block][row] = source[block][picks[row]], with values in `order` if there is one.
struct CopyParameters {
  uint tasks;
  uint first_block;
  uint blocks;
  uint rows;
  uint item_words;
  uint picks;
  uint order;
  uint last_value;
  View source;
  View result;
};

/// result[row] += the sum of source[slot] · factors[slot], over the row's slots.
struct AddParameters {
  uint tasks;
  uint first_block;
  uint blocks;
  uint rows;
  uint row_slots;
  uint slots;  ///< If absent, each row is its own slot.
  uint factors;
  View source;
  View result;
};

struct ProbeParameters {
  uint tasks;
  uint quads_each;  ///< That a thread reads.
};

#ifdef __cplusplus
}  // namespace caravan::vulkan
#endif
#endif
