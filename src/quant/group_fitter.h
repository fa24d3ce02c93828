#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace caravan {

/// Rounds to nearest even within the bounds; NaN gives `lowest`.
inline float round_within(float value, float lowest, float highest) {
  constexpr float no_fraction = 0x1.8p23F;
  const float raised = value > lowest ? value : lowest;
  return ((raised < highest ? raised : highest) + no_fraction) - no_fraction;
}

/// Measures how well lines, `scale · code − minimum`, fit the groups of a block of 256 values. It
/// holds the groups side by side, so that its loops vectorize without reordering any sum.
template <size_t Groups>
class GroupFitter {
 public:
  using PerGroup = std::array<float, Groups>;

  struct Lines {
    PerGroup scale{};
    PerGroup minimum{};
  };

  /// Lines, and the weighted squared error of each.
  struct Fit {
    Lines lines;
    PerGroup error{};

    void keep_better(const Fit& other) {
      for (size_t g = 0; g < Groups; ++g) {
        const bool better = other.error[g] < error[g];
        lines.scale[g] = better ? other.lines.scale[g] : lines.scale[g];
        lines.minimum[g] = better ? other.lines.minimum[g] : lines.minimum[g];
        error[g] = better ? other.error[g] : error[g];
      }
    }
  };

  /// Codes from 0 up come with minimums; codes around 0 have none.
  GroupFitter(const float* values, float lowest_code, float highest_code)
      : lowest_code_(lowest_code), highest_code_(highest_code) {
    for (size_t g = 0; g < Groups; ++g) {
      for (size_t i = 0; i < group_values; ++i) values_[i][g] = values[g * group_values + i];
    }
    greatest_ = values_[0];
    PerGroup typical{};
    for (const PerGroup& x : values_) {
      for (size_t g = 0; g < Groups; ++g) {
        least_[g] = std::min(least_[g], x[g]);
        greatest_[g] = std::max(greatest_[g], x[g]);
        typical[g] += x[g] * x[g];
      }
    }
    for (float& sum : typical) sum = std::sqrt(sum / group_values);
    // Models suffer more from errors in their larger weights, so those count for more.
    for (size_t i = 0; i < group_values; ++i) {
      for (size_t g = 0; g < Groups; ++g) {
        const float x = values_[i][g];
        weights_[i][g] = typical[g] + std::fabs(x);
        sum_weights_[g] += weights_[i][g];
        sum_x_[g] += weights_[i][g] * x;
        sum_xx_[g] += weights_[i][g] * x * x;
      }
    }
  }

  bool finite() const {
    return std::ranges::all_of(sum_xx_, [](float sum) { return std::isfinite(sum); });
  }

  /// Lines that reach each group's extremes with `stretch` codes to spare, or too few if negative.
  Lines spanning(float stretch) const {
    Lines lines;
    for (size_t g = 0; g < Groups; ++g) {
      if (has_minimum()) {
        lines.scale[g] = (greatest_[g] - least_[g]) / (highest_code_ - stretch);
        lines.minimum[g] = -least_[g];
      } else {
        const float extreme = greatest_[g] > -least_[g] ? greatest_[g] : least_[g];
        lines.scale[g] = extreme / (lowest_code_ + stretch);
      }
    }
    return lines;
  }

  /// The least-squares lines through the codes that `lines` give.
  Fit refit(const Lines& lines) const {
    PerGroup q{};
    PerGroup qq{};
    PerGroup qx{};
    each_code(lines, [&](size_t i, size_t g, float code) {
      const float weighted = weights_[i][g] * code;
      q[g] += weighted;
      qq[g] += weighted * code;
      qx[g] += weighted * values_[i][g];
    });
    Fit fit;
    for (size_t g = 0; g < Groups; ++g) {
      const float spread = sum_weights_[g] * qq[g] - q[g] * q[g];
      const float lift = q[g] * qx[g] - qq[g] * sum_x_[g];
      // Codes that are all the same leave the minimum free: it then takes the mean.
      const bool varied = spread > 1e-5F * sum_weights_[g] * qq[g];
      const float ideal = varied ? lift / spread : -sum_x_[g] / sum_weights_[g];
      const float minimum = has_minimum() && ideal > 0 ? ideal : 0;
      const float scale = qq[g] > 0 ? (qx[g] + minimum * q[g]) / qq[g] : 0;
      fit.lines.scale[g] = scale;
      fit.lines.minimum[g] = minimum;
      fit.error[g] = sum_xx_[g] - scale * qx[g] + minimum * sum_x_[g];
    }
    return fit;
  }

  Fit measure(const Lines& lines) const {
    PerGroup error{};
    each_code(lines, [&](size_t i, size_t g, float code) {
      const float miss = code * lines.scale[g] - lines.minimum[g] - values_[i][g];
      error[g] += weights_[i][g] * miss * miss;
    });
    return {lines, error};
  }

  /// In the block's own order, counted from the lowest code.
  std::array<uint8_t, 256> codes(const Lines& lines) const {
    std::array<uint8_t, 256> codes{};
    each_code(lines, [&](size_t i, size_t g, float code) {
      codes[g * group_values + i] = static_cast<uint8_t>(code - lowest_code_);
    });
    return codes;
  }

 private:
  static constexpr size_t group_values = 256 / Groups;

  bool has_minimum() const { return lowest_code_ == 0; }

  template <class Visit>
  void each_code(const Lines& lines, const Visit& visit) const {
    PerGroup inverse{};
    for (size_t g = 0; g < Groups; ++g) inverse[g] = lines.scale[g] != 0 ? 1 / lines.scale[g] : 0;
    for (size_t i = 0; i < group_values; ++i) {
      for (size_t g = 0; g < Groups; ++g) {
        const float exact = (values_[i][g] + lines.minimum[g]) * inverse[g];
        visit(i, g, round_within(exact, lowest_code_, highest_code_));
      }
    }
  }

  float lowest_code_;
  float highest_code_;
  std::array<PerGroup, group_values> values_{};
  std::array<PerGroup, group_values> weights_{};
  PerGroup least_{};  ///< At most 0: the formats have no negative minimums.
  PerGroup greatest_{};
  PerGroup sum_weights_{};
  PerGroup sum_x_{};
  PerGroup sum_xx_{};
};

}  // namespace caravan
