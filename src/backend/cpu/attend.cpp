#include <algorithm>
#include <array>

#include "backend/cpu/machine.h"

namespace caravan::cpu {
namespace {

// A task is some tokens of one run, times some of the query heads that read one KV head.
class AttentionLayer {
 public:
  AttentionLayer(const Attend& operation, Machine& machine)
      : operation_(operation),
        machine_(machine),
        axis_(machine.program.axis_of(operation.queries)),
        shape_{machine.assignment.capacity.cache_type, axis_.head_size},
        window_(machine.program.windows[operation.page_pool]),
        heads_(machine.assignment.heads(machine.program[operation.queries].axis)),
        kv_heads_(machine.assignment.heads(machine.program[operation.keys].axis)),
        group_(axis_.heads() / machine.program.axis_of(operation.keys).heads()),
        queries_(machine.view(operation.queries)),
        output_(machine.view(operation.output)) {}

  void run() {
    if (heads_.empty()) return;
    machine_.for_each(kv_heads_, size_t{8} * machine_.tokens,
                      [&](uint32_t kv_head, uint32_t /*thread*/) { store(kv_head); });

    // Heads that share a task share their reading of the cache, so part them only to feed threads.
    const uint32_t busy = kv_heads_.size() * machine_.tokens;
    const uint32_t parts = std::max(ceil_div(group_, max_attention_rows),
                                    std::min(group_, ceil_div(machine_.pool.size(), busy)));
    const uint32_t task_heads = ceil_div(group_, parts);
    task_tokens_ = max_attention_rows / task_heads;
    uint32_t chunks = 0;
    for (const TokenRun& run : machine_.step.runs) chunks += ceil_div(run.count, task_tokens_);

    machine_.pool.run(kv_heads_.size() * parts * chunks, [&](uint32_t task, uint32_t thread) {
      const uint32_t kv_head = kv_heads_.begin + task / chunks / parts;
      const uint32_t first = kv_head * group_ + task / chunks % parts * task_heads;
      const Range heads{std::max(first, heads_.begin),
                        std::min({first + task_heads, (kv_head + 1) * group_, heads_.end})};
      if (!heads.empty()) attend_chunk(task % chunks, heads, thread);
    });
    clear_padding();
    count_work();
  }

 private:
  std::byte* pages_of(uint32_t kv_head) const {
    const CacheRegion& cache = machine_.layout.caches[machine_.operation];
    return machine_.memory + cache.offset + (kv_head - kv_heads_.begin) * cache.head_bytes;
  }

  Range visible_from(uint32_t position) const {
    const uint32_t end = position + 1;
    return {window_ == 0 ? 0 : end - std::min(end, window_), end};
  }

  void store(uint32_t kv_head) const {
    const BufferView keys = machine_.view(operation_.keys);
    const BufferView values = machine_.view(operation_.values);
    const uint32_t first = kv_head * shape_.head_size;
    uint32_t row = 0;
    for (const TokenRun& run : machine_.step.runs) {
      const uint32_t* table = machine_.step.page_table(run, operation_.page_pool);
      for (uint32_t p = run.first_position; p < run.first_position + run.count; ++p, ++row) {
        machine_.kernels.store(
            shape_, keys.value(first, row), values.value(first, row), p % page_positions,
            pages_of(kv_head) + size_t{table[p / page_positions]} * shape_.page_bytes());
      }
    }
  }

  void attend_chunk(uint32_t chunk, Range heads, uint32_t thread) const {
    const TokenRun* run = machine_.step.runs.data();
    uint32_t run_start = 0;
    for (; chunk >= ceil_div(run->count, task_tokens_); ++run) {
      chunk -= ceil_div(run->count, task_tokens_);
      run_start += run->count;
    }
    Range tokens{run_start + chunk * task_tokens_,
                 run_start + std::min(run->count, (chunk + 1) * task_tokens_)};
    if (operation_.outputs_only) {
      const auto& outputs = machine_.step.outputs;
      const auto first = std::ranges::lower_bound(outputs, tokens.begin);
      const auto last = std::ranges::lower_bound(outputs, tokens.end);
      if (first == last) return;
      tokens = {*first, *(last - 1) + 1};
    }
    attend(*run, run->first_position + (tokens.begin - run_start), tokens, heads, thread);
  }

  void attend(const TokenRun& run, uint32_t first_position, Range tokens, Range heads,
              uint32_t thread) const {
    const uint32_t size = shape_.head_size;
    const uint32_t stride = round_up(size, block_size);
    const uint32_t rows = tokens.size() * heads.size();
    const float* head_sinks = operation_.sinks ? machine_.weight(*operation_.sinks) : nullptr;
    std::array<Range, max_attention_rows> visible;
    std::array<float, max_attention_rows> sinks;
    float* queries = machine_.scratch(thread, 0);
    float* results = machine_.scratch(thread, 1);
    for (size_t row = 0; row < rows; ++row) {
      const uint32_t token = row / heads.size();
      const uint32_t head = heads.begin + row % heads.size();
      std::copy_n(queries_.value(head * size, tokens.begin + token), size, queries + row * stride);
      visible[row] = visible_from(first_position + token);
      if (head_sinks != nullptr) sinks[row] = head_sinks[head];
    }
    machine_.kernels.attend({.rows = rows,
                             .queries = queries,
                             .visible = visible.data(),
                             .sinks = head_sinks == nullptr ? nullptr : sinks.data(),
                             .scale = operation_.scale,
                             .soft_cap = operation_.soft_cap,
                             .cache = shape_,
                             .pages = pages_of(heads.begin / group_),
                             .page_table = machine_.step.page_table(run, operation_.page_pool),
                             .out = results,
                             .stride = stride});
    for (size_t row = 0; row < rows; ++row) {
      const uint32_t first = (heads.begin + row % heads.size()) * size;
      for (uint32_t done = 0; done < size;) {
        const uint32_t count = std::min(size - done, block_size - (first + done) % block_size);
        std::copy_n(results + row * stride + done, count,
                    output_.value(first + done, tokens.begin + row / heads.size()));
        done += count;
      }
    }
  }

  // Buffers share memory, so a ragged last block would otherwise end in another's leftovers.
  void clear_padding() const {
    const uint32_t padding = axis_.blocks() * block_size - axis_.length;
    if (padding == 0 || heads_.end != axis_.heads()) return;
    for (uint32_t row = 0; row < output_.rows; ++row) {
      std::fill_n(output_.value(axis_.length, row), padding, 0.0F);
    }
  }

  void count_work() const {
    for (const TokenRun& run : machine_.step.runs) {
      const uint64_t first = visible_from(run.first_position).size();
      const uint64_t last = visible_from(run.first_position + run.count - 1).size();
      const uint64_t tokens = operation_.outputs_only ? 1 : run.count;
      machine_.work.bytes += last * kv_heads_.size() * shape_.page_bytes() / page_positions;
      machine_.work.products += (first + last) * tokens * heads_.size() * shape_.head_size;
    }
  }

  const Attend& operation_;
  Machine& machine_;
  const Axis& axis_;
  CacheShape shape_;
  uint32_t window_;
  Range heads_;
  Range kv_heads_;
  uint32_t group_;  ///< Query heads for each KV head.
  BufferView queries_;
  BufferView output_;
  uint32_t task_tokens_ = 0;
};

}  // namespace

void execute(const Attend& operation, Machine& machine) {
  AttentionLayer(operation, machine).run();
}

}  // namespace caravan::cpu
