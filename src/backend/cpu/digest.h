#pragma once

#include "backend/backend.h"
#include "os/thread_pool.h"

namespace caravan::cpu {

/// On all threads, since one would take a few percent of a token's time.
LogitsDigest digest_logits(std::span<const float> logits, TokenId first, bool hashed,
                           ThreadPool& pool);

}  // namespace caravan::cpu
