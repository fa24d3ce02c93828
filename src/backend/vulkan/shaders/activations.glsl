// The functions of kernels/vector/functions.h.

// As in `Activation`.
const uint silu = 1, gelu = 2, gelu_tanh = 3, relu = 4, soft_capped = 5, clamped_swiglu = 6;

// Unlike min(), this keeps a NaN. It goes by the bits, since a driver may assume that floats compare
// as numbers do, and turn any choice between the two into min().
vec4 at_most(vec4 x, float limit) {
  const uvec4 bits = floatBitsToUint(x);
  const bvec4 is_nan = greaterThan(bits & 0x7FFFFFFFu, uvec4(0x7F800000u));
  return uintBitsToFloat(mix(floatBitsToUint(min(x, limit)), bits, is_nan));
}

vec4 gate_by_sigmoid(vec4 x, vec4 argument) { return x / (1 + exp(at_most(-argument, 80))); }

vec4 exact_gelu(vec4 x) {
  // Half of erfc, by Abramowitz and Stegun's formula 7.1.26.
  const vec4 z = abs(x) * 0.70710678;
  const vec4 t = 1 / (z * 0.3275911 + 1);
  const vec4 series =
      (((1.061405429 * t - 1.453152027) * t + 1.421413741) * t - 0.284496736) * t + 0.254829592;
  const vec4 tail = series * t * exp(-z * z) * 0.5;
  return x * mix(1 - tail, tail, lessThan(x, vec4(0)));
}

// f(x) · up
vec4 activate(uint f, float limit, vec4 x, vec4 up) {
  if (f == gelu) return exact_gelu(x) * up;
  if (f == relu) return -at_most(-x, 0) * up;
  if (f == soft_capped) return soft_cap(x, limit) * up;
  if (f == clamped_swiglu) {
    x = at_most(x, limit);
    up = 1 - at_most(-at_most(up, limit), limit);
  } else if (f != silu && f != gelu_tanh) {
    return x * up;
  }
  const vec4 slope = f == gelu_tanh ? x * x * 0.0713548163 + 1.59576912 : vec4(f == silu ? 1 : 1.702);
  return gate_by_sigmoid(x, x * slope) * up;
}
