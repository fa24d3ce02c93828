#pragma once

#include <cstddef>

// The `encode` column of the table of weight types; the layouts are described with the unpackers.
// Only exactly rounded operations are used, in a fixed order, so every processor gives the same
// bytes. A value that is not finite makes its block's scale so, lest a broken model look sound.

namespace caravan {

using Encoder = void(const float* values, std::byte* block);

// encode_plain.cpp: the scale follows from a block's extremes.
Encoder encode_q4_0, encode_q4_1, encode_q5_0, encode_q5_1, encode_q8_0;

// encode_grouped.cpp: scales are searched for.
Encoder encode_q4_k, encode_q5_k, encode_q6_k;

}  // namespace caravan
