#include "backend/cpu/cpu_backend.h"

#include <algorithm>

#include "backend/arena.h"
#include "backend/cache_strips.h"
#include "backend/cpu/digest.h"
#include "backend/cpu/limits.h"
#include "backend/cpu/runner.h"
#include "backend/weight_stream.h"
#include "os/interrupt.h"
#include "os/mapping.h"

namespace caravan {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Assignment& assignment, const KernelSet& kernels, const DeviceTraits& device,
             const std::string& stream_folder)
      : kernels_(kernels),
        arena_(std::make_shared<Arena>(assignment, lay_out(assignment, device), stream_folder)),
        layout_(arena_->layout()),
        pages_(assignment, layout_, arena_->data()),
        stream_(arena_->stream_file() != nullptr ? std::make_unique<WeightStream>(*arena_)
                                                 : nullptr),
        pool_(device.threads),
        runner_(assignment, layout_, arena_->data(), kernels, pool_, stream_.get()) {
    // Loading touches the weights' pages.
    constexpr uint64_t chunk = mebibytes(8).count;
    const std::span rest(arena_->data() + layout_.weight_bytes.count,
                         arena_->data() + layout_.total().count);
    pool_.run(ceil_div(rest.size(), chunk), [&](uint32_t i, uint32_t /*thread*/) {
      throw_if_interrupted();
      touch_pages(rest.subspan(i * chunk, std::min(chunk, rest.size() - i * chunk)));
    });
  }

  std::shared_ptr<WeightStore> weights() override { return arena_; }
  PageStore& pages() override { return pages_; }

  std::span<float> input(const Step& step) override { return runner_.input(step); }

  void run(const Step& step, Exchange& exchange) override { runner_.run(step, exchange); }

  std::span<const float> output(const Step& step) const override { return runner_.output(step); }
  std::span<const float> logits(uint32_t output) const override { return runner_.logits(output); }

  void read_hidden(uint32_t output, std::span<float> values) const override {
    runner_.read_hidden(output, values);
  }

  LogitsDigest digest(std::span<const float> logits, TokenId first, bool hashed) override {
    return cpu::digest_logits(logits, first, hashed, pool_);
  }

  std::vector<ProfileEntry> profile() const override { return runner_.profile(); }

  DeviceLimits measure_limits() override {
    return cpu::measure_limits(kernels_, pool_, {arena_->data(), layout_.total().count});
  }

 private:
  const KernelSet& kernels_;
  std::shared_ptr<Arena> arena_;
  const Layout& layout_;
  CacheStrips pages_;
  std::unique_ptr<WeightStream> stream_;
  ThreadPool pool_;
  cpu::Runner runner_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Assignment& assignment, const KernelSet& kernels,
                                          const DeviceTraits& device,
                                          const std::string& stream_folder) {
  return std::make_unique<CpuBackend>(assignment, kernels, device, stream_folder);
}

}  // namespace caravan
