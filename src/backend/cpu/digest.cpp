#include "backend/cpu/digest.h"

#include <algorithm>
#include <atomic>

#include "sample/logits.h"

namespace caravan::cpu {

LogitsDigest digest_logits(std::span<const float> logits, TokenId first, bool hashed,
                           ThreadPool& pool) {
  constexpr size_t task_logits = 4096;
  std::atomic<uint64_t> hash = 0;
  std::atomic<bool> finite = true;
  pool.run(ceil_div(logits.size(), task_logits), [&](uint32_t task, uint32_t /*thread*/) {
    const size_t start = task * task_logits;
    const auto part = logits.subspan(start, std::min(task_logits, logits.size() - start));
    if (hashed) hash += hash_logits(part, first + start);
    if (!all_finite(part)) finite = false;
  });
  return {hash, finite};
}

}  // namespace caravan::cpu
