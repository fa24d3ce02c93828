#pragma once

#include "kernels/kernel_set.h"
#include "kernels/rows.h"
#include "kernels/vector/float_product.h"
#include "kernels/vector/functions.h"

namespace caravan::vector {

template <class V>
struct Q8Elements {
  static constexpr size_t bytes = 1;
  static Floats<V> read(const std::byte* at) { return to_floats<V>(V::load_i8(at)); }
};

template <class V>
struct Fp8Elements {
  static constexpr size_t bytes = 1;
  static Floats<V> read(const std::byte* at) {
    // Moved into a float's fields, a normal code needs only its exponent's bias changed. A
    // subnormal one then reads as 2^-7 + x / 2; going through subnormal floats would be slow.
    const Words<V> code = as<Words<V>>(V::load_i8(at));
    const auto normal = as<Floats<V>>(((code & 0x7F) << 20) + (120U << 23));
    const Floats<V> size = smaller(normal, normal + normal - 0x1p-6F);
    const auto nan = as<Words<V>>(normal > largest_fp8);
    return as<Floats<V>>(as<Words<V>>(size) | (code & 0x80000000) | nan);
  }
};

/// `reference::attend` with positions in the lanes for scores, and dimensions for values.
template <class V, class Elements>
class Attention {
 public:
  explicit Attention(const AttentionTask& task) : task_(task) {}

  void run() {
    for (uint32_t row = 0; row < task_.rows; ++row) {
      totals_[row] = task_.sinks != nullptr ? Total{task_.sinks[row], 1} : Total{lowest, 0};
    }
    __builtin_memset(task_.out, 0, sizeof(float) * task_.rows * task_.stride);
    for (start_ = task_.visible[0].begin / attention_segment * attention_segment; start_ < end_;
         start_ += attention_segment) {
      uint32_t first = 0;
      uint32_t last = task_.rows;
      while (first < last && seen_by(first).empty()) ++first;
      while (first < last && seen_by(last - 1).empty()) --last;
      in_runs<V::float_rows>(
          last, [&](uint32_t row, auto count) { add_segment<count>(row); }, first);
    }
    for (uint32_t row = 0; row < task_.rows; ++row) {
      float* out = task_.out + size_t{row} * task_.stride;
      const float factor = 1 / totals_[row].sum;
      for (uint32_t i = 0; i < task_.stride; i += V::lanes)
        store(out + i, load<F>(out + i) * factor);
    }
  }

 private:
  using F = Floats<V>;
  static constexpr bool scaled = std::is_same_v<Elements, Q8Elements<V>>;
  static constexpr float lowest = -__builtin_inff();

  struct Total {
    float maximum;
    float sum;
  };

  /// The part of the current segment that `row` sees, counted from the segment's start.
  Range seen_by(uint32_t row) const {
    const Range visible = task_.visible[row];
    return {larger(visible.begin, start_) - start_,
            smaller(larger(visible.end, start_) - start_, attention_segment)};
  }

  /// Past the end, which only prefetching asks for, it gives the last page.
  const std::byte* page_at(uint32_t offset) const {
    const uint32_t position = smaller(start_ + offset, end_ - 1);
    return task_.pages + task_.page_table[position / page_positions] * page_bytes_;
  }

  template <int rows>
  void add_segment(uint32_t first_row) {
    const Range first = seen_by(first_row);
    const Range last = seen_by(first_row + rows - 1);
    score<rows>(first_row, {first.begin, last.end});
    Total totals[rows];
    for (int row = 0; row < rows; ++row)
      totals[row] = weigh(weights_[row], seen_by(first_row + row));

    // Rows share the positions that all of them see, and take the few others one by one, in order.
    const Range shared{last.begin, larger(last.begin, first.end)};
    for (int row = 0; row < rows; ++row) {
      const Range own = seen_by(first_row + row);
      __builtin_memset(values_[row], 0, sizeof(float) * task_.stride);
      add_values<1>(row, {own.begin, smaller(own.end, shared.begin)});
    }
    add_values<rows>(0, shared);
    for (int row = 0; row < rows; ++row) {
      add_values<1>(row, {shared.end, seen_by(first_row + row).end});
      fold(first_row + row, totals[row], values_[row]);
    }
  }

  template <int rows>
  [[gnu::flatten, gnu::noinline]] void score(uint32_t first_row, Range positions) {
    using Sums = FloatSums<V, rows>;
    constexpr size_t dimension_bytes = page_positions * Elements::bytes;
    const CacheShape shape = task_.cache;
    const size_t stride = task_.stride;
    const float* queries = task_.queries + first_row * stride;
    for (uint32_t at = positions.begin / Sums::width * Sums::width; at < positions.end;
         at += Sums::width) {
      const std::byte* page = page_at(at);
      const uint32_t slot = at % page_positions;
      const std::byte* keys = page + slot * Elements::bytes;
      const std::byte* next_page = page_at(at + page_positions);
      Sums sums;
      sums.clear();
#pragma GCC unroll 2
      for (size_t i = 0; i < shape.head_size; ++i) {
        // With few rows this waits on memory: fetch the next keys, and this page's values.
        if constexpr (rows <= 8) {
          prefetch<dimension_bytes>(next_page + i * dimension_bytes);
          prefetch<dimension_bytes>(page + shape.values_offset() + i * dimension_bytes);
        }
        sums.add(queries + i, stride, [&](int lane) {
          const F key = Elements::read(keys + i * dimension_bytes + lane * Elements::bytes);
          if constexpr (!scaled) return key;
          return key * V::load_f16(page + shape.key_scales_offset() +
                                   2 * (i / block_size * page_positions + slot + lane));
        });
      }
      sums.for_each([&](F& sum, int /*row*/, int /*v*/) { sum *= task_.scale; });
      sums.write(&weights_[0][at], attention_segment);
    }
  }

  /// Turns a row's scores into weights, relative to the largest.
  [[gnu::flatten, gnu::noinline]] Total weigh(float* scores, Range seen) const {
    const uint32_t begin = seen.begin / partial_sum_count * partial_sum_count;
    const uint32_t end = (seen.end + partial_sum_count - 1) / partial_sum_count * partial_sum_count;
    if (task_.soft_cap != 0) {
      for (uint32_t i = begin; i < end; i += V::lanes) {
        store(scores + i, soft_cap<V>(load<F>(scores + i), task_.soft_cap));
      }
    }
    for (uint32_t i = begin; i < seen.begin; ++i) scores[i] = lowest;
    for (uint32_t i = seen.end; i < end; ++i) scores[i] = lowest;

    F maxima = splat<F>(lowest);
    for (uint32_t i = begin; i < end; i += V::lanes) maxima = larger(load<F>(scores + i), maxima);
    const float maximum = fold_lanes(maxima, [](auto a, auto b) { return larger(a, b); });

    constexpr int vectors = partial_sum_count / V::lanes;
    F partial[vectors] = {};
    for (uint32_t i = begin; i < end; i += partial_sum_count) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        const F weight = exp<V>(load<F>(scores + i + v * V::lanes) - maximum);
        store(scores + i + v * V::lanes, weight);
        partial[v] += weight;
      }
    }
    for (int half = vectors / 2; half > 0; half /= 2) {
      for (int v = 0; v < half; ++v) partial[v] += partial[v + half];
    }
    return {maximum, fold_lanes(partial[0], [](auto a, auto b) { return a + b; })};
  }

  template <int rows>
  [[gnu::flatten, gnu::noinline]] void add_values(uint32_t first_row, Range positions) {
    using Sums = FloatSums<V, rows>;
    if (positions.empty()) return;
    const CacheShape shape = task_.cache;
    const size_t position_bytes = shape.head_size * Elements::bytes;
    for (uint32_t dimension = 0; dimension < shape.head_size; dimension += Sums::width) {
      Sums sums;
      sums.read(&values_[first_row][dimension], max_head_size);
      for (size_t at = positions.begin; at < positions.end;) {
        const std::byte* page = page_at(at);
        const size_t slot = at % page_positions;
        const std::byte* value =
            page + shape.values_offset() + slot * position_bytes + dimension * Elements::bytes;
        // Memory would idle meanwhile, so fetch as much of the next segment's keys.
        const ptrdiff_t to_next_keys =
            page_at(at + attention_segment) - page - shape.values_offset();
        [[maybe_unused]] float scales[page_positions];
        if constexpr (scaled) {
          const std::byte* halves =
              page + shape.value_scales_offset() + dimension / block_size * page_positions * 2;
          for (uint32_t i = 0; i < page_positions; i += V::lanes) {
            store(scales + i, V::load_f16(halves + 2 * i));
          }
        }
        const size_t end = smaller<size_t>(at - slot + page_positions, positions.end);
#pragma GCC unroll 2
        for (; at < end; ++at, value += position_bytes) {
          if constexpr (rows <= 8) __builtin_prefetch(value + to_next_keys, 0, 2);
          sums.add(&weights_[first_row][at], attention_segment, [&](int lane) {
            const F read = Elements::read(value + lane * Elements::bytes);
            if constexpr (!scaled) return read;
            return read * scales[at % page_positions];
          });
        }
      }
      sums.write(&values_[first_row][dimension], max_head_size);
    }
  }

  [[gnu::flatten, gnu::noinline]] void fold(uint32_t row, Total segment, const float* values) {
    Total& total = totals_[row];
    const float maximum = larger(segment.maximum, total.maximum);
    const F old_factor = exp<V>(splat<F>(total.maximum - maximum));
    const F new_factor = exp<V>(splat<F>(segment.maximum - maximum));
    total = {maximum, total.sum * old_factor[0] + segment.sum * new_factor[0]};
    float* out = task_.out + size_t{row} * task_.stride;
    for (uint32_t i = 0; i < task_.stride; i += V::lanes) {
      store(out + i, load<F>(out + i) * old_factor + load<F>(values + i) * new_factor);
    }
  }

  const AttentionTask task_;
  const size_t page_bytes_ = task_.cache.page_bytes();
  const uint32_t end_ = task_.visible[task_.rows - 1].end;
  uint32_t start_ = 0;  ///< The current segment's first position.
  Total totals_[max_attention_rows];
  alignas(cache_line_bytes) float weights_[V::float_rows][attention_segment];
  alignas(cache_line_bytes) float values_[V::float_rows][max_head_size];
};

template <class V>
void attend(const AttentionTask& task) {
  switch (task.cache.type) {
    case CacheType::f32: return Attention<V, F32Elements<V>>(task).run();
    case CacheType::f16: return Attention<V, F16Elements<V>>(task).run();
    case CacheType::q8: return Attention<V, Q8Elements<V>>(task).run();
    case CacheType::fp8: return Attention<V, Fp8Elements<V>>(task).run();
  }
}

/// `store_in_page`, with the default type converted a vector at a time.
template <class V>
void store_position(CacheShape shape, const float* key, const float* value, uint32_t slot,
                    std::byte* page) {
  if (shape.type != CacheType::f16) return store_in_page(shape, key, value, slot, page);
  uint16_t halves[max_head_size];
  const auto narrow = [&](const float* values) {
    const auto limit = splat<Floats<V>>(largest_f16);
    for (uint32_t i = 0; i < shape.head_size; i += V::lanes) {
      V::store_f16(halves + i, larger(-limit, smaller(limit, load<Floats<V>>(values + i))));
    }
  };
  narrow(key);
  for (size_t i = 0; i < shape.head_size; ++i)
    store(page + 2 * (i * page_positions + slot), halves[i]);
  narrow(value);
  const size_t value_bytes = size_t{2} * shape.head_size;
  __builtin_memcpy(page + shape.values_offset() + slot * value_bytes, halves, value_bytes);
}

}  // namespace caravan::vector
