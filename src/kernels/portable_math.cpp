#include "kernels/portable_math.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numbers>

namespace caravan::portable {
namespace {

// Split so that a whole multiple of the first part is exact.
constexpr double ln2_high = 0x1.62e42feep-1;
constexpr double ln2_low = 0x1.a39ef35793c76p-33;

constexpr auto inverse_factorials = [] {
  std::array<double, 18> table{1};
  for (size_t i = 1; i < table.size(); ++i) table[i] = table[i - 1] / static_cast<double>(i);
  return table;
}();

double nearest_integer(double x) {
  constexpr double rounder = 0x1.8p52;
  return x + rounder - rounder;
}

// Σ x^k / (first + k · step)!, as far as the table goes.
double taylor_series(double x, int first, int step, int last) {
  double sum = 0;
  for (int n = last; n >= first; n -= step) sum = sum * x + inverse_factorials[n];
  return sum;
}

}  // namespace

double exp(double x) {
  if (!(x >= -700)) return x < 0 ? 0 : x;
  const double n = nearest_integer(x * std::numbers::log2e);
  const double rest = x - n * ln2_high - n * ln2_low;
  return taylor_series(rest, 0, 1, 12) *
         std::bit_cast<double>(static_cast<uint64_t>(n + 1023) << 52);
}

double log(double x) {
  // x = 2^n · m with m within a factor √2 of 1, and log m = 2 atanh((m − 1) / (m + 1)).
  const auto bits = std::bit_cast<int64_t>(x);
  const int64_t n = (bits - std::bit_cast<int64_t>(std::numbers::sqrt2 / 2)) >> 52;
  const auto m = std::bit_cast<double>(bits - n * (int64_t{1} << 52));
  const double s = (m - 1) / (m + 1);
  double sum = 0;
#pragma GCC unroll 10
  for (int k = 19; k >= 1; k -= 2) sum = sum * (s * s) + 1.0 / k;
  const auto exponent = static_cast<double>(n);
  return exponent * ln2_high + (2 * s * sum + exponent * ln2_low);
}

SineCosine sine_cosine(double angle) {
  const double quarters = nearest_integer(angle * (2 / std::numbers::pi));
  const double x =
      angle - quarters * 0x1.921fbp0 - quarters * 0x1.5110bp-22 - quarters * 0x1.18469898cc517p-44;
  const double sine = x * taylor_series(-x * x, 1, 2, 15);
  const double cosine = taylor_series(-x * x, 0, 2, 16);
  switch (static_cast<int64_t>(quarters) & 3) {
    case 0: return {sine, cosine};
    case 1: return {cosine, -sine};
    case 2: return {-sine, -cosine};
    default: return {-cosine, sine};
  }
}

}  // namespace caravan::portable
