#include "backend/vulkan/vulkan_backend.h"

#include <algorithm>

#include "backend/cpu/digest.h"
#include "backend/cpu/runner.h"
#include "backend/vulkan/bandwidth.h"
#include "backend/vulkan/executor.h"
#include "backend/vulkan/kernels.h"

namespace caravan::vulkan {
namespace {

class GpuBackend final : public Backend {
 public:
  GpuBackend(const Assignment& assignment, const VulkanOptions& options)
      : memory_(std::make_shared<Memory>(assignment, options)),
        pipelines_(memory_->device(), memory_->bindings(), options.cache_folder),
        executor_(*memory_, pipelines_),
        runner_(memory_->assignment(), memory_->layout().batches, memory_->mirror().mapped,
                *choose_instruction_set("auto").kernels, pool_, nullptr, &executor_) {
    for (const Kernel& kernel : kernels_of(assignment)) pipelines_.compile(kernel);
    pipelines_.save();
  }

  std::shared_ptr<WeightStore> weights() override { return memory_; }
  PageStore& pages() override { return *memory_; }

  std::span<float> input(const Step& step) override { return runner_.input(step); }

  void run(const Step& step, Exchange& exchange) override {
    memory_->flush();
    executor_.start(step, exchange);
    runner_.run(step, exchange);
    executor_.finish();
  }

  std::span<const float> output(const Step& step) const override { return runner_.output(step); }
  std::span<const float> logits(uint32_t output) const override { return runner_.logits(output); }
  void read_hidden(uint32_t output, std::span<float> values) const override {
    runner_.read_hidden(output, values);
  }
  LogitsDigest digest(std::span<const float> logits, TokenId first, bool hashed) override {
    return cpu::digest_logits(logits, first, hashed, pool_);
  }

  DeviceCounts counts(bool decoding) const override { return executor_.counts(decoding); }
  std::vector<ProfileEntry> profile() const override { return executor_.profile(); }

  DeviceLimits measure_limits() override {
    memory_->flush();
    const auto largest = std::ranges::max_element(memory_->slabs(), {}, &DeviceBuffer::size);
    if (largest == memory_->slabs().end()) return {};
    return {.bytes_read = measure_bandwidth(memory_->device(), memory_->work(), *largest)};
  }

 private:
  std::shared_ptr<Memory> memory_;
  Pipelines pipelines_;
  Executor executor_;
  ThreadPool pool_{1};
  cpu::Runner runner_;
};

}  // namespace
}  // namespace caravan::vulkan

namespace caravan {

std::unique_ptr<Backend> make_vulkan_backend(const Assignment& assignment,
                                             const VulkanOptions& options) {
  return std::make_unique<vulkan::GpuBackend>(assignment, options);
}

}  // namespace caravan
