#include "formats/hf/packed_linear.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "quant/half.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

using TestedFormat = LinearPacking::Format;

/// Random words for one layer, and a plain decoding of them.
class RandomPackedLayer {
 public:
  static constexpr uint32_t outputs = 24;

  RandomPackedLayer(LinearPacking packing, uint32_t inputs) : packing_(packing), inputs_(inputs) {
    const uint32_t size = packing.group_size == 0 ? inputs : packing.group_size;
    for (uint32_t k = 0; k < inputs; ++k) group_index.push_back(k / size);
    groups_ = group_index.back() + 1;
    for (uint32_t i = 0; i < inputs * outputs / 8; ++i) codes_.push_back(random());
    // No nibble is 15, which GPTQ's first format has only where a zero point was 0.
    for (uint32_t i = 0; i < groups_ * outputs / 8; ++i) zeros.push_back(random() & 0xEDB7EDB7);
    for (uint32_t i = 0; i < groups_ * outputs; ++i) scales_.push_back(0x2000 + random() % 0x2000);
  }

  RawTensors raw() const {
    const bool awq = packing_.format == TestedFormat::awq;
    return {{"x.qweight",
             stored("I32", {awq ? inputs_ : inputs_ / 8, awq ? outputs / 8 : outputs}, codes_)},
            {"x.qzeros", stored("I32", {groups_, outputs / 8}, zeros)},
            {"x.scales", stored("F16", {groups_, outputs}, scales_)},
            {"x.g_idx", stored("I32", {inputs_}, group_index)}};
  }

  NamedTensors unpacked() const {
    RawTensors tensors = raw();
    return take_packed_linears(tensors, packing_);
  }

  void expect_exact_reads() const {
    const NamedTensors tensors = unpacked();
    const bool ordered = tensors.contains("x.order");
    const std::vector<float> order =
        ordered ? tensors.at("x.order").values() : std::vector<float>();
    for (const Range rows : {Range{0, outputs}, Range{3, 4}, Range{7, 17}, Range{16, outputs}}) {
      std::vector<float> expected;
      for (uint32_t n = rows.begin; n < rows.end; ++n) {
        for (uint32_t k = 0; k < inputs_; ++k) {
          expected.push_back(weight(n, ordered ? static_cast<uint32_t>(order[k]) : k));
        }
      }
      std::vector<float> found(expected.size());
      tensors.at("x.weight").read_values(rows.begin, found);
      EXPECT_EQ(found, expected) << inputs_ << " inputs, from row " << rows.begin;
    }
  }

  std::mt19937 random{1};
  std::vector<uint32_t> zeros;
  std::vector<uint32_t> group_index;

 private:
  template <class Value>
  static RawTensor stored(const char* dtype, std::vector<uint64_t> shape,
                          const std::vector<Value>& values) {
    return {dtype, std::move(shape),
            memory_source("model.safetensors", {reinterpret_cast<const char*>(values.data()),
                                                values.size() * sizeof(Value)})};
  }

  float weight(uint32_t n, uint32_t k) const {
    constexpr uint32_t awq_places[] = {0, 4, 1, 5, 2, 6, 3, 7};
    const bool awq = packing_.format == TestedFormat::awq;
    const uint32_t shift = 4 * (awq ? awq_places[n % 8] : n % 8);
    const uint32_t code = awq ? codes_[(k * outputs + n) / 8] >> shift & 15
                              : codes_[k / 8 * outputs + n] >> (k % 8 * 4) & 15;
    const uint32_t at = group_index[k] * outputs + n;
    const uint32_t zero =
        (zeros[at / 8] >> shift & 15) + (packing_.format == TestedFormat::gptq ? 1 : 0);
    return (static_cast<float>(code) - static_cast<float>(zero)) * f16_to_f32(scales_[at]);
  }

  LinearPacking packing_;
  uint32_t inputs_;
  uint32_t groups_ = 0;
  std::vector<uint32_t> codes_;
  std::vector<uint16_t> scales_;
};

TEST(PackedLinear, AnyRowsHaveExactlyTheStoredValues) {
  for (const auto format : {TestedFormat::gptq, TestedFormat::gptq_v2, TestedFormat::awq}) {
    for (const uint32_t group_size : {0, 32, 96, 128, 1024}) {
      for (const uint32_t inputs : {32, 256, 320}) {
        RandomPackedLayer layer({format, group_size}, inputs);
        layer.expect_exact_reads();
        std::ranges::shuffle(layer.group_index, layer.random);
        layer.expect_exact_reads();
      }
    }
  }
}

TEST(PackedLinear, TakesTheSmallestExactType) {
  const auto type_for = [](uint32_t group_size, uint32_t inputs, bool symmetric) {
    RandomPackedLayer layer({TestedFormat::gptq, group_size}, inputs);
    if (symmetric) layer.zeros.assign(layer.zeros.size(), 0x77777777);
    layer.expect_exact_reads();
    return layer.unpacked().at("x.weight").type;
  };
  EXPECT_EQ(type_for(128, 256, false), WeightType::q4_z128);
  EXPECT_EQ(type_for(0, 256, true), WeightType::q4_z128);
  EXPECT_EQ(type_for(128, 320, false), WeightType::q4_z32);
  EXPECT_EQ(type_for(64, 256, true), WeightType::q4_0);
}

TEST(PackedLinear, HasAnOrderOnlyIfItsGroupsAreMixed) {
  RandomPackedLayer layer({TestedFormat::gptq, 32}, 64);
  EXPECT_FALSE(layer.unpacked().contains("x.order"));
  std::swap(layer.group_index[0], layer.group_index[63]);
  const std::vector<float> order = layer.unpacked().at("x.order").values();
  EXPECT_EQ(std::vector(&order[30], &order[34]), (std::vector<float>{31, 63, 0, 32}));
}

TEST(PackedLinear, RefusesGroupsThatAreUnevenOrDoNotExist) {
  for (const uint32_t group : {0U, 2U, UINT32_MAX}) {
    RandomPackedLayer layer({TestedFormat::gptq, 32}, 64);
    layer.group_index.back() = group;
    EXPECT_TRUE(fails_with([&] { layer.unpacked(); }, {"x.g_idx", "2 groups"}));
  }
}

TEST(PackedLinear, RefusesArraysThatDoNotSuitEachOther) {
  const LinearPacking packing{TestedFormat::gptq, 32};
  const auto take = [&](const auto& damage) {
    return [&] {
      RawTensors raw = RandomPackedLayer(packing, 64).raw();
      damage(raw);
      take_packed_linears(raw, packing);
    };
  };
  EXPECT_TRUE(fails_with(take([](RawTensors& raw) { raw.erase("x.scales"); }), {"no \"scales\""}));
  EXPECT_TRUE(fails_with(take([](RawTensors& raw) { raw["x.qzeros"].shape[0] = 1; }),
                         {"I32 [1, 3]", "groups of 32", "I32 [2, 3]"}));
  EXPECT_TRUE(fails_with(take([](RawTensors& raw) { raw["x.qweight"].shape.pop_back(); }),
                         {"x.qweight", "must be an I32 matrix"}));
  EXPECT_TRUE(fails_with(take([](RawTensors& raw) { raw["x.scales"].dtype = "I16"; }),
                         {"x.scales", "must be F32, F16 or BF16"}));
}

}  // namespace
}  // namespace caravan
