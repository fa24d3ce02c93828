#include "formats/hf/packed_linear.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/checked.h"
#include "base/error.h"
#include "base/utf8.h"
#include "formats/four_bit.h"
#include "formats/hf/stored_tensors.h"
#include "formats/transposed.h"

// With K inputs, N outputs and G groups, and eight 4-bit values in each 32-bit word:
//
//              GPTQ          AWQ
//   qweight    [K / 8, N]    [K, N / 8]
//   qzeros     [G, N / 8]    [G, N / 8]
//   scales     [G, N]        [G, N]
//   g_idx      [K]
//
// GPTQ fills a word from its lowest bits. AWQ puts the even outputs first, then the odd ones.

namespace caravan {
namespace {

using PackedFormat = LinearPacking::Format;

constexpr uint32_t max_packed_side = 1 << 21;

uint32_t place_of_output(uint32_t output, PackedFormat format) {
  const uint32_t within = output % codes_per_word;
  return format == PackedFormat::awq ? within / 2 + within % 2 * 4 : within;
}

/// The rows of words that hold `outputs`, where each word has eight.
Range words_holding(Range outputs) {
  return {outputs.begin / codes_per_word, ceil_div(outputs.end, codes_per_word)};
}

IntegerRows<uint8_t> packed_zero_points(IntegerRows<uint32_t> words, uint32_t groups,
                                        PackedFormat format) {
  // GPTQ's first format stores each less one. Whole words are added, as GPTQModel subtracts them,
  // which returns what a zero point of 0 borrowed from its neighbour.
  const uint32_t correction = format == PackedFormat::gptq ? 0x11111111 : 0;
  return [words = std::move(words), groups, format, correction](Range outputs) {
    const Range lines = words_holding(outputs);
    const std::vector<uint32_t> stored = words(lines);
    std::vector<uint8_t> zeros(size_t{outputs.size()} * groups);
    auto zero = zeros.begin();
    for (uint32_t output = outputs.begin; output < outputs.end; ++output) {
      const size_t line = output / codes_per_word - lines.begin;
      for (const uint32_t word : std::span(stored).subspan(line * groups, groups)) {
        *zero++ =
            static_cast<uint8_t>(nibble_of(word + correction, place_of_output(output, format)));
      }
    }
    return zeros;
  };
}

/// Exchanges nibble i of word j with nibble j of word i, by swapping ever smaller squares.
void transpose_nibbles(std::array<uint32_t, 8>& words) {
  const auto swap_squares = [&](uint32_t side, uint32_t mask) {
#pragma GCC unroll 8
    for (uint32_t i = 0; i < 8; ++i) {
      if ((i & side) != 0) continue;
      const uint32_t difference = (words[i] >> (4 * side) ^ words[i + side]) & mask;
      words[i] ^= difference << (4 * side);
      words[i + side] ^= difference;
    }
  };
  swap_squares(4, 0x0000FFFF);
  swap_squares(2, 0x00FF00FF);
  swap_squares(1, 0x0F0F0F0F);
}

/// From words of eight outputs to words of eight inputs.
IntegerRows<uint32_t> awq_codes(IntegerRows<uint32_t> words, uint32_t inputs) {
  return [words = std::move(words), row_words = inputs / codes_per_word](Range outputs) {
    const Range lines = words_holding(outputs);
    const std::vector<uint32_t> stored = words(lines);
    std::vector<uint32_t> codes(stored.size());
    for (size_t start = 0; start < stored.size(); start += size_t{8} * row_words) {
      for (size_t word = 0; word < row_words; ++word) {
        std::array<uint32_t, 8> square{};
        std::copy_n(&stored[start + 8 * word], 8, square.begin());
        transpose_nibbles(square);
#pragma GCC unroll 8
        for (uint32_t row = 0; row < 8; ++row) {
          codes[start + size_t{row} * row_words + word] =
              square[place_of_output(row, PackedFormat::awq)];
        }
      }
    }
    codes.erase(codes.begin(), codes.begin() + ptrdiff_t{row_words} * (outputs.begin % 8));
    codes.resize(size_t{outputs.size()} * row_words);
    return codes;
  };
}

/// Column i becomes what column `order[i]` was.
IntegerRows<uint32_t> reordered_codes(IntegerRows<uint32_t> codes, Tensor order) {
  return [codes = std::move(codes), order = std::move(order)](Range outputs) {
    const std::vector<float> positions = order.values();
    const std::vector<uint32_t> inputs(positions.begin(), positions.end());
    const size_t row_words = inputs.size() / codes_per_word;
    std::vector<uint32_t> words = codes(outputs);
    std::vector<uint8_t> unpacked(inputs.size());
    for (size_t start = 0; start < words.size(); start += row_words) {
      const auto row = std::span(words).subspan(start, row_words);
      for (size_t word = 0; word < row_words; ++word) {
        const uint64_t bytes = spread_nibbles(row[word]);
        std::memcpy(&unpacked[8 * word], &bytes, sizeof bytes);
      }
      for (size_t word = 0; word < row_words; ++word) {
        uint32_t gathered = 0;
#pragma GCC unroll 8
        for (uint32_t i = 0; i < 8; ++i)
          gathered |= uint32_t{unpacked[inputs[8 * word + i]]} << (4 * i);
        row[word] = gathered;
      }
    }
    return words;
  };
}

bool are_all_eight(const IntegerRows<uint8_t>& zero_points, uint32_t outputs) {
  constexpr uint32_t batch_rows = 4096;
  for (uint32_t first = 0; first < outputs; first += batch_rows) {
    const std::vector<uint8_t> zeros = zero_points({first, std::min(outputs, first + batch_rows)});
    if (std::ranges::any_of(zeros, [](uint8_t zero) { return zero != 8; })) return false;
  }
  return true;
}

/// The arrays of one layer, taken out of a model's and checked against each other.
class PackedLayer {
 public:
  PackedLayer(RawTensors& raw, std::string stem, const LinearPacking& packing)
      : stem_(std::move(stem)), format_(packing.format), codes_(take(raw, "qweight")) {
    read_sides();
    group_size_ = packing.group_size == 0 ? inputs_ : packing.group_size;
    groups_ = ceil_div(inputs_, group_size_);
    zeros_ = take(raw, "qzeros");
    expect(zeros_, "qzeros", "I32", {groups_, outputs_ / codes_per_word});
    scales_ = take(raw, "scales");
    expect(scales_, "scales", scales_.dtype, {groups_, outputs_});
    if (raw.contains(stem_ + "g_idx")) {
      group_index_ = take(raw, "g_idx");
      expect(*group_index_, "g_idx", "I32", {inputs_});
    }
  }

  void add_to(NamedTensors& tensors) const {
    const std::vector<uint32_t> groups = input_groups();
    std::vector<uint32_t> order(inputs_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](uint32_t input) { return groups[input]; });

    FourBitMatrix matrix{stored_codes(), stored_scales(), block_groups(groups, order)};
    if (!std::ranges::is_sorted(groups)) {
      if (stem_.find(".experts.") != std::string::npos) {
        fail(
            "{}: its experts are in act-order (desc_act), each with its own order of inputs, which "
            "Caravan does not support. Use a copy without desc_act, or one with a group size of "
            "-1.",
            codes_.file->name());
      }
      const Tensor positions = vector_tensor({order.begin(), order.end()});
      matrix.codes = reordered_codes(std::move(matrix.codes), positions);
      tensors[stem_ + "order"] = positions;
    }
    tensors[stem_ + "weight"] = smallest_exact_form(std::move(matrix));
  }

 private:
  RawTensor take(RawTensors& raw, const char* ending) const {
    auto entry = raw.extract(stem_ + ending);
    if (!entry) {
      fail("{} has \"{}qweight\", but no \"{}\" beside it. Download all of the model's files.",
           codes_.file->name(), printable(stem_), ending);
    }
    return std::move(entry.mapped());
  }

  void expect(const RawTensor& found, const char* ending, const std::string& dtype,
              const std::vector<uint64_t>& shape) const {
    if (found.dtype != dtype || found.shape != shape) {
      fail(
          "{}: tensor \"{}{}\" is {}, but {} inputs in groups of {} and {} outputs of 4 bits need "
          "{}. Use the configuration that came with the weights.",
          found.file->name(), printable(stem_), ending, describe(found), inputs_, group_size_,
          outputs_, describe({dtype, shape}));
    }
  }

  void read_sides() {
    const bool awq = format_ == PackedFormat::awq;
    const auto fits = [](uint64_t side) { return side >= 1 && side <= max_packed_side; };
    if (codes_.dtype == "I32" && codes_.shape.size() == 2 &&
        std::ranges::all_of(codes_.shape, fits)) {
      inputs_ = static_cast<uint32_t>(codes_.shape[0]) * (awq ? 1 : codes_per_word);
      outputs_ = static_cast<uint32_t>(codes_.shape[1]) * (awq ? codes_per_word : 1);
      if (inputs_ % codes_per_block == 0 && outputs_ % codes_per_word == 0) return;
    }
    refuse_stored(stem_ + "qweight", codes_,
                  "an I32 matrix for a multiple of 32 inputs and a multiple of 8 outputs");
  }

  static IntegerRows<uint32_t> columns_of(const RawTensor& words) {
    const Tensor shape{WeightType::f32, static_cast<uint32_t>(words.shape[1]),
                       static_cast<uint32_t>(words.shape[0])};
    return word_rows(transposed_tensor(shape, words.file, words.offset));
  }

  IntegerRows<uint32_t> stored_codes() const {
    return format_ == PackedFormat::awq ? awq_codes(columns_of(codes_), inputs_)
                                        : columns_of(codes_);
  }

  Tensor stored_scales() const {
    return transposed_tensor({float_type_of(stem_ + "scales", scales_), outputs_, groups_},
                             scales_.file, scales_.offset);
  }

  std::vector<uint32_t> input_groups() const {
    std::vector<uint32_t> groups(inputs_);
    if (group_index_) {
      group_index_->file->read(group_index_->offset, std::as_writable_bytes(std::span(groups)));
    } else {
      for (uint32_t input = 0; input < inputs_; ++input) groups[input] = input / group_size_;
    }
    return groups;
  }

  std::vector<uint32_t> block_groups(const std::vector<uint32_t>& groups,
                                     const std::vector<uint32_t>& order) const {
    std::vector<uint32_t> blocks;
    for (uint32_t first = 0; first < inputs_; first += codes_per_block) {
      const uint32_t group = groups[order[first]];
      if (group >= groups_ || group != groups[order[first + codes_per_block - 1]]) {
        fail(
            "{}: tensor \"{}g_idx\" does not put the inputs into {} groups of whole 32s. Download "
            "the model again.",
            codes_.file->name(), printable(stem_), groups_);
      }
      blocks.push_back(group);
    }
    return blocks;
  }

  Tensor smallest_exact_form(FourBitMatrix matrix) const {
    IntegerRows<uint8_t> zero_points = packed_zero_points(columns_of(zeros_), groups_, format_);
    const bool half = fit_in_f16(matrix.scales);
    // For 128 weights Q4_Z128 takes 68 bytes, Q4_0 72, and Q4_Z32 and Q4_F32 80.
    if (!(half && has_groups_of_128(matrix)) && are_all_eight(zero_points, outputs_)) {
      return symmetric_tensor(std::move(matrix), 8);
    }
    if (!half) refuse_stored(stem_ + "scales", scales_, "F16, or hold only values that F16 can");
    return asymmetric_tensor(std::move(matrix), std::move(zero_points));
  }

  std::string stem_;  ///< Ends in a dot.
  PackedFormat format_;
  RawTensor codes_;
  RawTensor zeros_;
  RawTensor scales_;
  std::optional<RawTensor> group_index_;
  uint32_t inputs_ = 0;
  uint32_t outputs_ = 0;
  uint32_t group_size_ = 0;
  uint32_t groups_ = 0;
};

}  // namespace

NamedTensors take_packed_linears(RawTensors& raw, const LinearPacking& packing) {
  NamedTensors tensors;
  for (const std::string& stem : stems_of(raw, "qweight")) {
    PackedLayer(raw, stem, packing).add_to(tensors);
  }
  return tensors;
}

}  // namespace caravan
