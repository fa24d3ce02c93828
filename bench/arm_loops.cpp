// The program that arm_loops.py traces: `arm_loops ENGINE SET LOOP...` runs each loop once, between
// two calls of `trace_mark`, and prints how many multiply-adds it was worth. No loop branches on
// its data, so all of it is zeros.

#include <cstdio>
#include <map>
#include <string>

#include "kernels/kernel_set.h"

using PeerDot = void(int columns, float* out, size_t, const void* weights, size_t,
                     const void* input, size_t, int rows);
using PeerProduct = void(int columns, float* out, size_t out_stride, const void* weights,
                         const void* input, int tokens, int rows);

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): llama.cpp's names
extern "C" {
PeerDot ggml_vec_dot_q4_0_q8_0, ggml_vec_dot_q4_K_q8_K, ggml_vec_dot_q6_K_q8_K,
    ggml_vec_dot_q8_0_q8_0, ggml_vec_dot_f16_f32;
PeerProduct ggml_gemv_q4_0_4x4_q8_0, ggml_gemv_q4_0_4x8_q8_0, ggml_gemm_q4_0_4x4_q8_0,
    ggml_gemm_q4_0_4x8_q8_0, ggml_gemv_q4_K_8x4_q8_K, ggml_gemv_q4_K_8x8_q8_K,
    ggml_gemm_q4_K_8x4_q8_K, ggml_gemm_q4_K_8x8_q8_K, ggml_gemv_q6_K_8x4_q8_K,
    ggml_gemv_q6_K_8x8_q8_K, ggml_gemm_q6_K_8x4_q8_K, ggml_gemm_q6_K_8x8_q8_K,
    ggml_gemv_q8_0_4x4_q8_0, ggml_gemv_q8_0_4x8_q8_0, ggml_gemm_q8_0_4x4_q8_0,
    ggml_gemm_q8_0_4x8_q8_0;
bool llamafile_sgemm(const void* threads, int64_t rows, int64_t tokens, int64_t columns,
                     const void* weights, int64_t, const void* input, int64_t, void* out, int64_t,
                     int weight_type, int input_type, int out_type);

// These stand in for the thread pool that llamafile_sgemm takes its jobs from.
int next_peer_job = 0;
void __wrap_ggml_barrier(void* /*pool*/) {}
void __wrap_ggml_threadpool_chunk_set(void* /*pool*/, int job) { next_peer_job = job; }
int __wrap_ggml_threadpool_chunk_add(void* /*pool*/, int /*one*/) { return next_peer_job++; }

[[gnu::noinline]] void trace_mark() { asm volatile("" ::: "memory"); }
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

namespace caravan {

extern const KernelSet neon_kernels, neon_dot_kernels, neon_i8mm_kernels;

namespace {

constexpr int columns = 2048;
constexpr int batch_tokens = 64;

alignas(cache_line_bytes) std::byte weights[1 << 20];
alignas(cache_line_bytes) float input[1 << 18];
alignas(cache_line_bytes) float out[1 << 14];

struct Format {
  WeightType type;
  PeerDot* dot;
  /// llama.cpp's repacked kernels, for one token and for a batch.
  std::map<std::string, std::array<PeerProduct*, 2>> repacked;
};

const std::map<std::string, Format> formats = {
    {"Q4_0",
     {WeightType::q4_0,
      ggml_vec_dot_q4_0_q8_0,
      {{"neon-dot", {ggml_gemv_q4_0_4x4_q8_0, ggml_gemm_q4_0_4x4_q8_0}},
       {"neon-i8mm", {ggml_gemv_q4_0_4x8_q8_0, ggml_gemm_q4_0_4x8_q8_0}}}}},
    {"Q4_K",
     {WeightType::q4_k,
      ggml_vec_dot_q4_K_q8_K,
      {{"neon-dot", {ggml_gemv_q4_K_8x4_q8_K, ggml_gemm_q4_K_8x4_q8_K}},
       {"neon-i8mm", {ggml_gemv_q4_K_8x8_q8_K, ggml_gemm_q4_K_8x8_q8_K}}}}},
    {"Q6_K",
     {WeightType::q6_k,
      ggml_vec_dot_q6_K_q8_K,
      {{"neon-dot", {ggml_gemv_q6_K_8x4_q8_K, ggml_gemm_q6_K_8x4_q8_K}},
       {"neon-i8mm", {ggml_gemv_q6_K_8x8_q8_K, ggml_gemm_q6_K_8x8_q8_K}}}}},
    {"Q8_0",
     {WeightType::q8_0,
      ggml_vec_dot_q8_0_q8_0,
      {{"neon-dot", {ggml_gemv_q8_0_4x4_q8_0, ggml_gemm_q8_0_4x4_q8_0}},
       {"neon-i8mm", {ggml_gemv_q8_0_4x8_q8_0, ggml_gemm_q8_0_4x8_q8_0}}}}},
    {"F16", {WeightType::f16, ggml_vec_dot_f16_f32, {}}},
};

template <class Loop>
int traced(int multiply_adds, const Loop& loop) {
  trace_mark();
  loop();
  trace_mark();
  return multiply_adds;
}

int run_our_product(const KernelSet& kernels, WeightType type, bool batch) {
  // A batch goes 256 columns at a time, so more of them would only lengthen the trace.
  const uint32_t blocks = (batch ? 256 : columns) / block_size;
  const uint32_t tokens = batch ? batch_tokens : 1;
  const TileProduct product{weights, blocks, input, type != WeightType::f16, tokens, tokens, out};
  return traced(static_cast<int>(block_size * block_size * blocks * tokens),
                [&] { kernels.multiply.at(static_cast<size_t>(type))(product); });
}

/// Heads of 64 over 256 positions of an f16 cache: 4 query heads for one token, or 24 queries.
int run_our_attention(const KernelSet& kernels, bool batch) {
  constexpr uint32_t head_size = 64;
  const uint32_t rows = batch ? 24 : 4;
  const std::vector<Range> visible(rows, {0, attention_segment});
  const std::vector<uint32_t> pages(attention_segment / page_positions);
  const AttentionTask task{.rows = rows,
                           .queries = input,
                           .visible = visible.data(),
                           .scale = 1,
                           .cache = {CacheType::f16, head_size},
                           .pages = weights,
                           .page_table = pages.data(),
                           .out = out,
                           .stride = head_size};
  return traced(static_cast<int>(2 * rows * attention_segment * head_size),
                [&] { kernels.attend(task); });
}

/// 0 where llamafile_sgemm declines.
int run_peer_f16_batch() {
  constexpr int rows = 16;
  constexpr int tokens = 6;
  const std::array<int, 16> first_of_one_thread{0, 1};
  const auto multiply = [&] {
    return llamafile_sgemm(&first_of_one_thread, rows, tokens, columns, weights, columns, input,
                           columns, out, rows, 1, 0, 0);
  };
  return multiply() ? traced(rows * tokens * columns, multiply) : 0;
}

/// Each shape fills the kernel's largest tile, so a larger one would cost the same per weight.
int run_peer_product(const std::string& set, const Format& format, bool batch) {
  if (format.repacked.contains(set)) {
    constexpr int rows = 8;
    const int tokens = batch ? 16 : 1;
    PeerProduct* multiply = format.repacked.at(set).at(batch ? 1 : 0);
    return traced(rows * tokens * columns,
                  [&] { multiply(columns, out, rows, weights, input, tokens, rows); });
  }
  if (batch && format.type == WeightType::f16) {
    if (const int multiply_adds = run_peer_f16_batch(); multiply_adds != 0) return multiply_adds;
  }
  constexpr int rows = 4;
  return traced(rows * columns, [&] {
    for (int row = 0; row < rows; ++row) format.dot(columns, out + row, 0, weights, 0, input, 0, 1);
  });
}

int run_loop(const std::string& engine, const std::string& set, const std::string& loop) {
  const std::string name = loop.substr(0, loop.find(' '));
  const bool batch = loop.ends_with("batch");
  if (engine != "caravan") return run_peer_product(set, formats.at(name), batch);
  const KernelSet& kernels = set == "neon"       ? neon_kernels
                             : set == "neon-dot" ? neon_dot_kernels
                                                 : neon_i8mm_kernels;
  return name == "attention" ? run_our_attention(kernels, batch)
                             : run_our_product(kernels, formats.at(name).type, batch);
}

}  // namespace
}  // namespace caravan

int main(int count, char** arguments) {
  for (int i = 3; i < count; ++i) {
    std::printf("%d\n", caravan::run_loop(arguments[1], arguments[2], arguments[i]));
  }
}
