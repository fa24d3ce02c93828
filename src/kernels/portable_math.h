#pragma once

// Functions that libm would round differently from one machine or version to the next. These use
// only +, −, × and ÷ on doubles, and are good to about 1e-15.

namespace caravan::portable {

/// 0 below −700; x must not exceed 700.
double exp(double x);
/// x must be positive, finite and normal.
double log(double x);
inline double pow(double base, double exponent) { return exp(exponent * log(base)); }

struct SineCosine {
  double sine;
  double cosine;
};
/// For angles of up to 2^32 radians.
SineCosine sine_cosine(double angle);

}  // namespace caravan::portable
