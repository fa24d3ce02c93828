#include "backend/cpu/cpu_backend.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/digest.h"
#include "backend/cpu/limits.h"
#include "backend/cpu/runner.h"
#include "os/interrupt.h"
#include "os/mapping.h"

namespace caravan {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Assignment& assignment, const KernelSet& kernels, const DeviceTraits& device)
      : assignment_(assignment),
        program_(*assignment.program),
        kernels_(kernels),
        layout_(lay_out(assignment, device)),
        memory_(layout_.total(), Mapping::Sharing::alone),
        pool_(device.threads),
        runner_(assignment, layout_, memory_.data(), kernels, pool_) {
    // Loading touches the weights' pages.
    constexpr uint64_t chunk = mebibytes(8).count;
    const std::span rest(memory_.data() + layout_.weight_bytes.count,
                         memory_.data() + layout_.total().count);
    pool_.run(ceil_div(rest.size(), chunk), [&](uint32_t i, uint32_t /*thread*/) {
      throw_if_interrupted();
      touch_pages(rest.subspan(i * chunk, std::min(chunk, rest.size() - i * chunk)));
    });
  }

  void load(const Piece& piece, std::span<const std::byte> stored) override {
    const Weight& weight = program_[piece.weight];
    std::byte* held = memory_.data() + weight_offset(assignment_, layout_, piece.weight,
                                                     piece.matrix, piece.blocks.begin);
    if (weight.is_vector()) {
      std::ranges::copy(stored, held);
      return;
    }
    const uint64_t stride = layout_.weights[static_cast<size_t>(piece.weight)].stride_bytes;
    const uint64_t stored_tile = block_size * stored_bytes(weight.type, weight.columns);
    for (; !stored.empty(); held += stride) {
      const auto rows = stored.first(std::min<uint64_t>(stored.size(), stored_tile));
      pack_tile(weight.type, weight.columns, rows, held);
      stored = stored.subspan(rows.size());
    }
  }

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

  std::vector<CacheStrip> cache() override {
    return cache_strips(assignment_, layout_, memory_.data());
  }

  std::vector<ProfileEntry> profile() const override { return runner_.profile(); }

  DeviceLimits measure_limits() override {
    return cpu::measure_limits(kernels_, pool_, {memory_.data(), layout_.total().count});
  }

 private:
  const Assignment& assignment_;
  const Program& program_;
  const KernelSet& kernels_;
  Layout layout_;
  Mapping memory_;
  ThreadPool pool_;
  cpu::Runner runner_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Assignment& assignment, const KernelSet& kernels,
                                          const DeviceTraits& device) {
  return std::make_unique<CpuBackend>(assignment, kernels, device);
}

}  // namespace caravan
