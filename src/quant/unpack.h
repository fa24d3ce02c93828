#pragma once

#include <cstddef>

#include "quant/weight_type.h"

// The `unpack` column of the table of weight types. Each definition gives its block's layout.

namespace caravan {

using Unpacker = void(const std::byte* block, IntegerBlock& out);

// unpack_plain.cpp: one scale for the whole block.
Unpacker unpack_q4_0, unpack_q4_1, unpack_q5_0, unpack_q5_1, unpack_q8_0, unpack_iq4_nl,
    unpack_mxfp4, unpack_tq1_0, unpack_tq2_0, unpack_q4_z32, unpack_q4_z128, unpack_q4_f32;

// unpack_grouped.cpp: a small integer for each group multiplies the block's scale.
Unpacker unpack_q2_k, unpack_q3_k, unpack_q4_k, unpack_q5_k, unpack_q6_k, unpack_iq4_xs;

// unpack_codebook.cpp: each code picks four or eight values from a table.
Unpacker unpack_iq1_s, unpack_iq1_m, unpack_iq2_xxs, unpack_iq2_xs, unpack_iq2_s, unpack_iq3_xxs,
    unpack_iq3_s;

}  // namespace caravan
