#include "engine/benchmark.h"

#include "base/mix.h"
#include "os/stopwatch.h"

namespace caravan {
namespace {

class BenchmarkWork {
 public:
  BenchmarkWork(Engine& engine, const BenchmarkSettings& settings)
      : engine_(engine), settings_(settings) {}

  /// Feeds each sequence `tokens` tokens, `times` over, and gives the tokens per second.
  double measure(uint32_t depth, uint32_t tokens, uint32_t times) {
    while (sequences_.size() < settings_.sequences) {
      sequences_.push_back(engine_.scheduler().open());
      engine_.scheduler().set_wish(sequences_.back(),
                                   {.kind = OutputWish::Kind::best, .count = 1, .hashed = false});
    }
    if (depth > 0) feed(depth);
    const Stopwatch watch;
    for (uint32_t i = 0; i < times; ++i) feed(tokens);
    const double seconds = watch.seconds();
    for (; !sequences_.empty(); sequences_.pop_back()) engine_.scheduler().close(sequences_.back());
    return static_cast<double>(tokens) * times * settings_.sequences / seconds;
  }

 private:
  void feed(uint32_t count) {
    tokens_.resize(count);
    for (const SequenceId sequence : sequences_) {
      for (TokenId& token : tokens_)
        token = mix64(drawn_++) % engine_.checkpoint().spec.vocabulary_size;
      engine_.scheduler().append(sequence, tokens_, 1);
    }
    while (engine_.advance([](OutputOwner /*owner*/, const StepOutput& /*output*/) {})) {
    }
  }

  Engine& engine_;
  const BenchmarkSettings& settings_;
  std::vector<SequenceId> sequences_;
  std::vector<TokenId> tokens_;
  uint64_t drawn_ = 0;
};

}  // namespace

BenchmarkResult run_benchmark(Engine& engine, const BenchmarkSettings& settings) {
  BenchmarkWork workload(engine, settings);
  // All memory was touched at load, so one token warms what is left.
  workload.measure(0, 1, 1);
  BenchmarkResult result;
  for (uint32_t i = 0; i < settings.repetitions; ++i) {
    if (settings.prompt_tokens > 0) {
      result.prompt.push_back(workload.measure(settings.depth, settings.prompt_tokens, 1));
    }
    if (settings.decode_tokens > 0) {
      result.decode.push_back(workload.measure(settings.depth, 1, settings.decode_tokens));
    }
  }
  return result;
}

}  // namespace caravan
