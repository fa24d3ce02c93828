#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/page_store.h"
#include "backend/weight_store.h"
#include "program/exchange.h"
#include "program/step.h"

namespace caravan {

/// Where time went, for one kind of operation.
struct ProfileEntry {
  std::string name;
  bool decoding = false;  ///< In Steps with one token for each sequence, and otherwise in prompts.
  double seconds = 0;
  uint64_t bytes = 0;     ///< Of weights and cache, read from memory.
  uint64_t products = 0;  ///< Multiply-adds.
  bool integer = false;   ///< Whether those were on int8.
  CARAVAN_FIELDS(name, decoding, seconds, bytes, products, integer)
};

/// The most that a device does in a second; 0 where that is unknown.
struct DeviceLimits {
  double bytes_read = 0;
  double integer_products = 0;
  double float_products = 0;
};

/// What Steps have asked of a GPU so far.
struct DeviceCounts {
  uint64_t steps = 0;
  uint64_t submissions = 0;
  uint64_t recordings = 0;  ///< Submissions that could not reuse a command buffer.
  uint64_t dispatches = 0;
  uint64_t barriers = 0;
  uint64_t bytes_read = 0;  ///< Of weights and cache.
  CARAVAN_FIELDS(steps, submissions, recordings, dispatches, barriers, bytes_read)
};

/// What the coordinator must know of logits that it never sees.
struct LogitsDigest {
  uint64_t hash = 0;  ///< As `hash_logits` gives it; 0 unless asked for.
  bool finite = true;
};

/// Runs one node's Assignment on one device. It takes all its memory when it is made.
class Backend {
 public:
  virtual ~Backend() = default;

  /// It may outlive the Backend, and holds the device's memory until then.
  virtual std::shared_ptr<WeightStore> weights() = 0;
  virtual PageStore& pages() = 0;

  /// Where the node's `entering_blocks` of the residual go before `run`: [block][token][32].
  virtual std::span<float> input(const Step& step) = 0;
  /// Allocates nothing.
  virtual void run(const Step& step, Exchange& exchange) = 0;
  /// After `run`, in any stage but the last: the node's own blocks of the residual.
  virtual std::span<const float> output(const Step& step) const = 0;
  /// The node's blocks of the logits of one of the last Step's outputs.
  virtual std::span<const float> logits(uint32_t output) const = 0;
  /// The node's own values of the last norm's result, for such an output.
  virtual void read_hidden(uint32_t output, std::span<float> values) const = 0;
  /// Of some of those logits, the first being that of token `first`.
  virtual LogitsDigest digest(std::span<const float> logits, TokenId first, bool hashed) = 0;

  virtual std::vector<ProfileEntry> profile() const = 0;
  /// Of the Steps with one token for each sequence, or of the others. A processor counts nothing.
  virtual DeviceCounts counts(bool /*decoding*/) const { return {}; }
  /// Takes a fraction of a second.
  virtual DeviceLimits measure_limits() = 0;
};

}  // namespace caravan
