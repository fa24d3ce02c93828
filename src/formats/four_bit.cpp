#include "formats/four_bit.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "quant/half.h"

namespace caravan {
namespace {

constexpr uint32_t words_per_block = codes_per_block / codes_per_word;

template <class Value>
std::byte* put_value(std::byte* out, Value value) {
  std::memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

/// Writes 32 codes as Q4_0 has them, j and j + 16 in byte j, with the bits of `flip` inverted.
std::byte* put_codes(std::byte* out, const uint32_t* words, uint64_t flip) {
  out = put_value(out, (spread_nibbles(words[0]) | spread_nibbles(words[2]) << 4) ^ flip);
  return put_value(out, (spread_nibbles(words[1]) | spread_nibbles(words[3]) << 4) ^ flip);
}

std::byte* put_q4_1_block(std::byte* out, const uint32_t* words, float scale, float minimum) {
  return put_codes(put_value(put_value(out, f32_to_f16(scale)), f32_to_f16(minimum)), words, 0);
}

std::byte* put_decoded_block(std::byte* out, const uint32_t* words, float scale, float minimum) {
  for (uint32_t i = 0; i < codes_per_block; ++i) {
    const uint32_t code = nibble_of(words[i / codes_per_word], i % codes_per_word);
    out = put_value(out, static_cast<float>(code) * scale + minimum);
  }
  return out;
}

/// Some rows of a FourBitMatrix, in memory.
struct FourBitRows {
  Range range;
  std::vector<uint32_t> codes;
  std::vector<float> scales;
};

/// A view whose blocks are written by `put_blocks(matrix, rows, out)`.
template <class PutBlocks>
Tensor repacked_tensor(FourBitMatrix source, WeightType type, PutBlocks put_blocks) {
  Tensor view{type, source.scales.rows,
              static_cast<uint32_t>(source.block_groups.size()) * codes_per_block};
  view.read = [matrix = std::make_shared<const FourBitMatrix>(std::move(source)),
               put_blocks = std::move(put_blocks),
               row_bytes = view.row_bytes()](uint64_t first_row, std::span<std::byte> out) {
    const Range range{static_cast<uint32_t>(first_row),
                      static_cast<uint32_t>(first_row + out.size() / row_bytes)};
    FourBitRows rows{range, matrix->codes(range),
                     std::vector<float>(size_t{range.size()} * matrix->scales.columns)};
    matrix->scales.read_values(first_row, rows.scales);
    put_blocks(*matrix, rows, out.data());
  };
  return view;
}

}  // namespace

IntegerRows<uint32_t> word_rows(Tensor words) {
  return [words = std::move(words)](Range rows) {
    std::vector<uint32_t> values(size_t{rows.size()} * words.columns);
    words.read(rows.begin, std::as_writable_bytes(std::span(values)));
    return values;
  };
}

bool fit_in_f16(const Tensor& scales) {
  if (scales.type == WeightType::f16) return true;
  const uint32_t batch_rows = std::max(1U, (1U << 18) / scales.columns);
  const auto exact = [](float scale) { return f16_to_f32(f32_to_f16(scale)) == scale; };
  std::vector<float> batch;
  for (uint32_t row = 0; row < scales.rows; row += batch_rows) {
    batch.resize(size_t{std::min(batch_rows, scales.rows - row)} * scales.columns);
    scales.read_values(row, batch);
    if (!std::ranges::all_of(batch, exact)) return false;
  }
  return true;
}

Tensor symmetric_tensor(FourBitMatrix source, uint32_t zero_point) {
  // Our zero point is 8, and (code − 7) × scale = ((15 − code) − 8) × −scale.
  const bool mirrored = zero_point == 7;
  const bool half = fit_in_f16(source.scales);
  const auto put_blocks = [=](const FourBitMatrix& matrix, const FourBitRows& rows,
                              std::byte* out) {
    const uint32_t* words = rows.codes.data();
    for (size_t row = 0; row < rows.range.size(); ++row) {
      for (const uint32_t group : matrix.block_groups) {
        const float stored = rows.scales[row * matrix.scales.columns + group];
        const float scale = mirrored ? -stored : stored;
        out = half ? put_value(out, f32_to_f16(scale)) : put_value(out, scale);
        out = put_codes(out, words, mirrored ? UINT64_MAX : 0);
        words += words_per_block;
      }
    }
  };
  return repacked_tensor(std::move(source), half ? WeightType::q4_0 : WeightType::q4_f32,
                         put_blocks);
}

bool has_groups_of_128(const FourBitMatrix& matrix) {
  const std::vector<uint32_t>& groups = matrix.block_groups;
  for (size_t block = 0; block < groups.size(); ++block) {
    if (groups[block] != groups[block - block % 4]) return false;
  }
  return groups.size() % 4 == 0;
}

Tensor asymmetric_tensor(FourBitMatrix source, IntegerRows<uint8_t> zero_points) {
  const WeightType type = has_groups_of_128(source) ? WeightType::q4_z128 : WeightType::q4_z32;
  const auto put_blocks =
      [zero_points = std::move(zero_points), run = info(type).block_values / codes_per_block](
          const FourBitMatrix& matrix, const FourBitRows& rows, std::byte* out) {
        const std::vector<uint8_t> zeros = zero_points(rows.range);
        const uint32_t* words = rows.codes.data();
        for (size_t row = 0; row < rows.range.size(); ++row) {
          for (size_t block = 0; block < matrix.block_groups.size(); block += run) {
            const size_t group = row * matrix.scales.columns + matrix.block_groups[block];
            out = put_value(out, f32_to_f16(rows.scales[group]));
            out = put_value(out, f32_to_f16(zeros[group]));
            for (uint32_t i = 0; i < run; ++i, words += words_per_block)
              out = put_codes(out, words, 0);
          }
        }
      };
  return repacked_tensor(std::move(source), type, put_blocks);
}

Tensor minimum_tensor(FourBitMatrix source, Tensor minimums) {
  const bool half = fit_in_f16(source.scales) && fit_in_f16(minimums);
  const auto put_blocks = [minimums = std::move(minimums), half](const FourBitMatrix& matrix,
                                                                 const FourBitRows& rows,
                                                                 std::byte* out) {
    std::vector<float> least(rows.scales.size());
    minimums.read_values(rows.range.begin, least);
    const uint32_t* words = rows.codes.data();
    for (size_t row = 0; row < rows.range.size(); ++row) {
      for (const uint32_t group : matrix.block_groups) {
        const size_t at = row * matrix.scales.columns + group;
        out = (half ? put_q4_1_block : put_decoded_block)(out, words, rows.scales[at], least[at]);
        words += words_per_block;
      }
    }
  };
  return repacked_tensor(std::move(source), half ? WeightType::q4_1 : WeightType::f32, put_blocks);
}

}  // namespace caravan
