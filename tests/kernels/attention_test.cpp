#include <gtest/gtest.h>

#include <numeric>

#include "base/checked.h"
#include "kernels/reference/reference.h"
#include "support/random_weights.h"

namespace caravan {
namespace {

// A sequence in shuffled pages, whose last tokens ask with `group` heads each.
class AttentionCase {
 public:
  AttentionCase(CacheType type, uint32_t seed) : random_(seed) {
    shape_ = {type, std::array{8U, 20U, 64U, 80U, 96U, 128U}.at(seed % 6)};
    stride_ = round_up(shape_.head_size, block_size);
    length_ = 1 + random_() % (seed % 2 == 0 ? 600 : 60);
    const uint32_t group = 1 + random_() % 4;
    const uint32_t tokens = 1 + random_() % std::min(length_, 9U);
    const uint32_t window = seed % 3 == 0 ? 1 + random_() % (seed % 4 == 0 ? 300 : 6) : length_;
    for (uint32_t end = length_ - tokens + 1; end <= length_; ++end) {
      visible_.insert(visible_.end(), group, {end - std::min(end, window), end});
    }
    queries_ = random_floats(random_, visible_.size() * stride_);
    if (seed % 4 == 1) sinks_ = random_floats(random_, visible_.size(), 3);
    soft_cap_ = seed % 5 == 2 ? 4 : 0;
    page_table_.resize(ceil_div(length_, page_positions));
    std::iota(page_table_.begin(), page_table_.end(), 0);
    std::shuffle(page_table_.begin(), page_table_.end(), random_);
    keys_ = random_floats(random_, size_t{length_} * stride_);
    values_ = random_floats(random_, size_t{length_} * stride_);
  }

  /// What no row sees is left as NaN, which would show if it were multiplied by zero.
  std::vector<std::byte> fill_cache(const KernelSet& kernels) const {
    std::vector<std::byte> pages(page_table_.size() * shape_.page_bytes() + cache_slack_bytes,
                                 std::byte{0xFF});
    for (size_t p = visible_.front().begin; p < length_; ++p) {
      kernels.store(shape_, &keys_[p * stride_], &values_[p * stride_], p % page_positions,
                    &pages[page_offset(p)]);
    }
    return pages;
  }

  std::vector<float> attend(const KernelSet& kernels) const {
    const std::vector<std::byte> pages = fill_cache(kernels);
    std::vector<float> out(visible_.size() * stride_);
    kernels.attend({static_cast<uint32_t>(visible_.size()), queries_.data(), visible_.data(),
                    sinks_.empty() ? nullptr : sinks_.data(), scale, soft_cap_, shape_,
                    pages.data(), page_table_.data(), out.data(), stride_});
    std::vector<float> heads;
    for (auto row = out.begin(); row != out.end(); row += stride_) {
      heads.insert(heads.end(), row, row + shape_.head_size);
    }
    return heads;
  }

  std::vector<double> softmax_in_doubles() const {
    const std::vector<std::byte> pages = fill_cache(reference::kernels);
    std::vector<double> heads;
    for (size_t row = 0; row < visible_.size(); ++row) {
      double total = sinks_.empty() ? 0 : std::exp(double{sinks_[row]});
      std::vector<double> sums(shape_.head_size);
      for (uint32_t p = visible_[row].begin; p < visible_[row].end; ++p) {
        const std::byte* page = &pages[page_offset(p)];
        double score = 0;
        for (uint32_t i = 0; i < shape_.head_size; ++i) {
          score +=
              scale * double{queries_[row * stride_ + i]} * cached_key(shape_, page, p % 32, i);
        }
        const double weight =
            std::exp(soft_cap_ == 0 ? score : soft_cap_ * std::tanh(score / soft_cap_));
        total += weight;
        for (uint32_t i = 0; i < shape_.head_size; ++i) {
          sums[i] += weight * cached_value(shape_, page, p % 32, i);
        }
      }
      for (const double sum : sums) heads.push_back(sum / total);
    }
    return heads;
  }

 private:
  size_t page_offset(size_t position) const {
    return size_t{page_table_[position / page_positions]} * shape_.page_bytes();
  }

  static constexpr float scale = 0.4F;

  std::mt19937 random_;
  CacheShape shape_{};
  uint32_t stride_;
  uint32_t length_;
  float soft_cap_;
  std::vector<Range> visible_;
  std::vector<uint32_t> page_table_;
  std::vector<float> queries_, sinks_, keys_, values_;
};

class Attention : public testing::TestWithParam<CacheType> {};

TEST_P(Attention, EverySetEqualsTheTwinBitForBit) {
  for (uint32_t seed = 0; seed < 25; ++seed) {
    const AttentionCase attention(GetParam(), seed);
    const std::vector<float> expected = attention.attend(reference::kernels);
    for (const InstructionSet& set : available_instruction_sets()) {
      if (set.kernels == &reference::kernels) continue;
      EXPECT_TRUE(attention.fill_cache(*set.kernels) == attention.fill_cache(reference::kernels));
      EXPECT_TRUE(same_bits(attention.attend(*set.kernels), expected))
          << set.name << ", seed " << seed;
    }
  }
}

TEST_P(Attention, TheTwinAgreesWithDoublePrecision) {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    const AttentionCase attention(GetParam(), seed);
    const std::vector<float> found = attention.attend(reference::kernels);
    const std::vector<double> exact = attention.softmax_in_doubles();
    for (size_t i = 0; i < exact.size(); ++i) ASSERT_NEAR(found[i], exact[i], 2e-5) << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(CacheTypes, Attention,
                         testing::Values(CacheType::f32, CacheType::f16, CacheType::q8,
                                         CacheType::fp8));

TEST(CachePage, KeepsValuesToItsTypesPrecisionAndSaturates) {
  struct Expectation {
    CacheType type;
    float tolerance;
    float largest;
  };
  std::mt19937 random(3);
  for (const Expectation& expected : {Expectation{CacheType::f32, 0, 1e9F},
                                      {CacheType::f16, 0x1p-9F, 65504},
                                      {CacheType::q8, 0.02F, 127 * 65504.0F},
                                      {CacheType::fp8, 0.25F, 448}}) {
    const CacheShape shape{expected.type, 80};
    std::vector<std::byte> page(shape.page_bytes());
    const std::vector<float> key = random_floats(random, 96);
    const std::vector<float> huge(96, -1e9F);
    choose_instruction_set("auto").kernels->store(shape, key.data(), huge.data(), 7, page.data());
    for (uint32_t i = 0; i < shape.head_size; ++i) {
      EXPECT_NEAR(cached_key(shape, page.data(), 7, i), key[i], expected.tolerance);
      EXPECT_EQ(cached_value(shape, page.data(), 7, i), -expected.largest);
    }
  }
}

TEST(Fp8, FollowsTheE4M3DefinitionAndRoundsTiesToEven) {
  const auto defined = [](int code) {
    const auto mantissa = static_cast<float>(code & 7);
    return code < 8 ? std::ldexp(mantissa / 8, -6) : std::ldexp(1 + mantissa / 8, (code >> 3) - 7);
  };
  for (int code = 0; code < 126; ++code) {
    EXPECT_EQ(fp8_to_f32(code), defined(code));
    EXPECT_EQ(f32_to_fp8(-defined(code)), code | 0x80);
    const float tie = (defined(code) + defined(code + 1)) / 2;
    EXPECT_EQ(f32_to_fp8(tie), code + code % 2);
    EXPECT_EQ(f32_to_fp8(std::nextafter(tie, 0.0F)), code);
    EXPECT_EQ(f32_to_fp8(std::nextafter(tie, 1000.0F)), code + 1);
  }
}

}  // namespace
}  // namespace caravan
