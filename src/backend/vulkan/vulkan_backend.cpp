#include "backend/vulkan/vulkan_backend.h"

#include <algorithm>

#include "backend/cpu/digest.h"
#include "backend/cpu/runner.h"
#include "backend/vulkan/bandwidth.h"
#include "backend/vulkan/executor.h"
#include "backend/vulkan/kernels.h"

namespace caravan::vulkan {
namespace {

DeviceLayout possible_layout(const Assignment& assignment, const VulkanDevice& device) {
  DeviceLayout layout = lay_out_on_device(assignment, device.limits);
  if (!layout.obstacle.empty()) {
    fail_as(ErrorKind::does_not_fit, "on {}, {}", device.name, layout.obstacle);
  }
  return layout;
}

class GpuBackend final : public VulkanBackend {
 public:
  GpuBackend(Assignment assignment, const VulkanOptions& options)
      : assignment_(std::move(assignment)),
        device_(options),
        layout_(possible_layout(assignment_, device_.hardware().description)),
        memory_(device_, assignment_, layout_),
        pipelines_(device_, memory_.bindings(), options.cache_folder),
        executor_(device_, assignment_, layout_, memory_, pipelines_),
        runner_(assignment_, layout_.batches, memory_.mirror().mapped,
                *choose_instruction_set("auto").kernels, pool_, nullptr, &executor_) {
    for (const Kernel& kernel : kernels_of(assignment_)) pipelines_.compile(kernel);
    pipelines_.save();
  }

  void load(const Piece& piece, std::span<const std::byte> stored) override {
    const Weight& weight = (*assignment_.program)[piece.weight];
    const uint64_t tile_size = held_block_bytes(weight);
    std::vector<std::byte> packed(tile_size * piece.blocks.size());
    if (weight.is_vector()) {
      std::ranges::copy(stored, packed.begin());
    } else {
      const uint64_t stored_tile = block_size * stored_bytes(weight.type, weight.columns);
      for (std::byte* tile = packed.data(); !stored.empty(); tile += tile_size) {
        const auto rows = stored.first(std::min<uint64_t>(stored.size(), stored_tile));
        pack_tile(weight.type, weight.columns, rows, tile);
        stored = stored.subspan(rows.size());
      }
    }
    memory_.write_packed(piece, packed.data());
  }
  std::shared_ptr<Arena> arena() override { return nullptr; }

  void write_packed(const Piece& piece, const std::byte* packed) override {
    memory_.write_packed(piece, packed);
  }
  void read_packed(const Piece& piece, std::byte* packed) override {
    memory_.read_packed(piece, packed);
  }

  std::span<float> input(const Step& step) override { return runner_.input(step); }

  void run(const Step& step, Exchange& exchange) override {
    memory_.flush();
    executor_.start(step);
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

  std::vector<CacheStrip> cache() override { return {}; }
  Bytes page_bytes(uint32_t pool) const override { return memory_.page_bytes(pool); }
  void copy_page(uint32_t pool, uint32_t from, uint32_t to) override {
    memory_.copy_page(pool, from, to);
  }
  void read_page(uint32_t pool, uint32_t page, std::span<std::byte> bytes) override {
    ensure(bytes.size() >= page_bytes(pool).count, "a page is read whole");
    memory_.read_page(pool, page, bytes.data());
  }
  void write_page(uint32_t pool, uint32_t page, std::span<const std::byte> bytes) override {
    ensure(bytes.size() >= page_bytes(pool).count, "a page is written whole");
    memory_.write_page(pool, page, bytes.data());
  }

  DeviceCounts counts(bool decoding) const override { return executor_.counts(decoding); }
  std::vector<ProfileEntry> profile() const override { return executor_.profile(); }

  DeviceLimits measure_limits() override {
    memory_.flush();
    const auto largest = std::ranges::max_element(memory_.slabs(), {}, &DeviceBuffer::size);
    if (largest == memory_.slabs().end()) return {};
    return {.bytes_read = measure_bandwidth(device_, memory_.work(), *largest)};
  }

 private:
  Assignment assignment_;
  Device device_;
  DeviceLayout layout_;
  Memory memory_;
  Pipelines pipelines_;
  Executor executor_;
  ThreadPool pool_{1};
  cpu::Runner runner_;
};

}  // namespace
}  // namespace caravan::vulkan

namespace caravan {

std::unique_ptr<VulkanBackend> make_vulkan_backend(const Assignment& assignment,
                                                   const VulkanOptions& options) {
  return std::make_unique<vulkan::GpuBackend>(assignment, options);
}

}  // namespace caravan
