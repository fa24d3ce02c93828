#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "base/checked.h"
#include "base/mix.h"
#include "base/units.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

constexpr uint64_t largest_size = std::numeric_limits<uint64_t>::max();

TEST(Checked, RoundingUpGivesTheNextMultiple) {
  for (uint32_t multiple = 1; multiple < 40; ++multiple) {
    for (uint32_t value = 0; value < 100; ++value) {
      const uint32_t rounded = round_up(value, multiple);
      ASSERT_TRUE(rounded % multiple == 0 && rounded >= value && rounded < value + multiple);
    }
  }
  EXPECT_EQ(ceil_div(largest_size, 2), uint64_t{1} << 63);
}

TEST(Checked, FailsExactlyWhereTheResultWouldWrap) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 500; ++i) {
    const uint64_t a = random() >> (i % 60) | 2;
    const uint64_t factor = largest_size / a;
    EXPECT_EQ(checked_multiply(a, factor, "rows"), a * factor);
    EXPECT_TRUE(fails_with([&] { checked_multiply(a, factor + 1, "rows"); }, {"rows", "large"}));
    EXPECT_EQ(checked_add(a, largest_size - a, "rows"), largest_size);
    EXPECT_TRUE(fails_with([&] { checked_add(a, largest_size - a + 1, "rows"); }, {"rows"}));
  }
}

TEST(Mix, IsSplitMix64) {
  // The generator's first two outputs from seed 0.
  EXPECT_EQ(mix64(0), 0xe220a8397b1dcdafU);
  EXPECT_EQ(mix64(0x9e3779b97f4a7c15), 0x6e789e6aa1b965f4U);
}

TEST(Units, SizesReadAsPeopleWriteThem) {
  EXPECT_EQ(to_string(Bytes{1}), "1 byte");
  EXPECT_EQ(to_string(Bytes{1023}), "1023 bytes");
  EXPECT_EQ(to_string(kibibytes(1)), "1.0 KiB");
  EXPECT_EQ(to_string(mebibytes(900)), "900 MiB");
  EXPECT_EQ(to_string(mebibytes(1024) + mebibytes(512)), "1.5 GiB");
  EXPECT_EQ(to_string(Bytes{largest_size}), "16.0 EiB");
}

TEST(Units, SizesAreParsedInPowersOf1024) {
  for (const char* text : {"1.5G", "1.5 gb", "1.5GiB", "1.5Gi", "1536M", "1610612736"}) {
    EXPECT_EQ(parse_size(text), mebibytes(1536)) << text;
  }
  for (const char* text : {"", "G", "0", "-1G", "1,5G", "1X", "1GG", "1iB", "nan", "1e30T"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(Units, ARangeContainsItsPartsAndAnyEmptyRange) {
  constexpr Range range{2, 6};
  EXPECT_TRUE(range.contains(range));
  EXPECT_TRUE(range.contains({9, 9}));
  EXPECT_FALSE(range.contains({1, 3}));
  EXPECT_FALSE(range.contains({5, 7}));
}

}  // namespace
}  // namespace caravan
