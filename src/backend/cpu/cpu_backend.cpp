#include "backend/cpu/cpu_backend.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/limits.h"
#include "backend/cpu/machine.h"
#include "backend/profiler.h"
#include "os/interrupt.h"
#include "os/mapping.h"
#include "os/stopwatch.h"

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
        profiler_(program_) {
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

  std::span<float> input(const Step& step) override {
    const cpu::BufferView embedded = view(program_.embedding.output, step.tokens.size());
    const Range own = assignment_.blocks(program_[program_.embedding.output].axis, Reach::own);
    return {embedded.at(own.begin), size_t{own.size()} * embedded.rows * block_size};
  }

  void run(const Step& step, Exchange& exchange) override {
    cpu::Machine machine{assignment_,    program_, layout_,
                         memory_.data(), kernels_, pool_,
                         exchange,       step,     static_cast<uint32_t>(step.tokens.size())};
    const bool decoding = step.tokens.size() == step.runs.size();
    Stopwatch watch;
    for (; machine.operation < program_.operations.size() && machine.tokens > 0;
         ++machine.operation) {
      throw_if_interrupted();
      machine.work = {};
      std::visit([&](const auto& operation) { cpu::execute(operation, machine); },
                 program_.operations[machine.operation]);
      profiler_.add(machine.operation, decoding, watch.lap(), machine.work.bytes,
                    machine.work.products);
    }
  }

  std::span<const float> logits(uint32_t output) const override {
    const cpu::BufferView rows = view(program_.logits, output + 1);
    return {rows.at(rows.held.begin, output), rows.row_stride()};
  }

  std::vector<ProfileEntry> profile() const override { return profiler_.entries(); }

  DeviceLimits measure_limits() override {
    return cpu::measure_limits(kernels_, pool_, {memory_.data(), layout_.total().count});
  }

 private:
  cpu::BufferView view(BufferId id, uint32_t tokens) const {
    return cpu::BufferView::of(assignment_, layout_, memory_.data(), id, tokens);
  }

  const Assignment& assignment_;
  const Program& program_;
  const KernelSet& kernels_;
  Layout layout_;
  Mapping memory_;
  ThreadPool pool_;
  Profiler profiler_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Assignment& assignment, const KernelSet& kernels,
                                          const DeviceTraits& device) {
  return std::make_unique<CpuBackend>(assignment, kernels, device);
}

}  // namespace caravan
