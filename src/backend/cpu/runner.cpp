#include "backend/cpu/runner.h"

#include <algorithm>

#include "backend/cpu/gather.h"
#include "os/interrupt.h"
#include "program/pipeline.h"

namespace caravan::cpu {
namespace {

// Looking at the links costs a few system calls.
constexpr double seconds_between_advances = 300e-6;

// A gigabit link carries fewer bytes than this in less time than it takes to start one more write.
constexpr uint64_t least_striped_bytes = 8192;

void copy_rows(const BufferView& from, uint32_t from_row, const BufferView& to, uint32_t to_row,
               Range blocks, uint32_t rows) {
  for (uint32_t block = blocks.begin; block < blocks.end; ++block) {
    std::copy_n(from.at(block, from_row), size_t{rows} * block_size, to.at(block, to_row));
  }
}

std::span<float> floats_of(const BufferView& view, Range blocks) {
  if (blocks.empty()) return {};
  return {view.at(blocks.begin), size_t{blocks.size()} * view.rows * block_size};
}

uint32_t first_half(const Step& step) { return ceil_div<uint32_t>(step.tokens.size(), 2); }

}  // namespace

Runner::Runner(const Assignment& assignment, const Layout& layout, std::byte* memory,
               const KernelSet& kernels, ThreadPool& pool, WeightStream* stream, Offload* offload)
    : assignment_(assignment),
      program_(*assignment.program),
      layout_(layout),
      memory_(memory),
      kernels_(kernels),
      pool_(pool),
      stream_(stream),
      offload_(offload),
      operations_(assignment.operations()),
      least_half_(least_micro_batch(program_)),
      profiler_(program_) {
  if (layout.half_bytes == 0) return;
  for (Step& half : halves_) half.reserve(assignment.capacity, program_.windows.size());
}

// All nodes of a stage decide alike.
bool Runner::halves(const Step& step) const {
  if (layout_.half_bytes == 0 || assignment_.stage()->layers.empty() ||
      step.tokens.size() < size_t{2} * least_half_) {
    return false;
  }
  const size_t early =
      std::ranges::lower_bound(step.outputs, first_half(step)) - step.outputs.begin();
  return std::max(early, step.outputs.size() - early) <=
         ceil_div(assignment_.capacity.step_outputs, 2U);
}

BufferView Runner::handover(const Step& step, uint32_t operation) const {
  BufferView residual = BufferView::of(assignment_, layout_, memory_, program_.embedding.output,
                                       tokens_at(program_, step, operation));
  if (halves(step)) residual.data = memory_ + layout_.handover;
  return residual;
}

std::span<float> Runner::input(const Step& step) const {
  return floats_of(handover(step, operations_.begin),
                   entering_blocks(program_, assignment_.cut, assignment_.rank));
}

std::span<const float> Runner::output(const Step& step) const {
  return floats_of(handover(step, operations_.end),
                   assignment_.blocks(program_[program_.embedding.output].axis, Reach::own));
}

void Runner::run(const Step& step, Exchange& exchange) {
  halved_ = halves(step);
  decoding_ = step.tokens.size() == step.runs.size();
  outputs_ = step.outputs.size();
  watch_ = {};
  if (halved_) return run_halves(step, exchange);
  for (Batch batch = start(step, exchange, std::nullopt); resume(batch);) {
  }
}

Runner::Batch Runner::start(const Step& step, Exchange& exchange,
                            std::optional<uint32_t> half) const {
  Machine machine{assignment_, program_, layout_,
                  memory_,     kernels_, pool_,
                  exchange,    step,     tokens_at(program_, step, operations_.begin)};
  machine.stream = stream_;
  if (half) {
    machine.batch = &layout_.half;
    machine.batch_memory = memory_ + *half * layout_.half_bytes;
  }
  if (assignment_.stage()->layers.empty()) machine.operation = operations_.begin;
  return {machine};
}

// The first half is always ahead, so the second finds its keys and values in each layer's cache.
void Runner::run_halves(const Step& step, Exchange& exchange) {
  const uint32_t middle = first_half(step);
  const size_t windows = program_.windows.size();
  slice_step(step, {0, middle}, windows, halves_[0]);
  slice_step(step, {middle, static_cast<uint32_t>(step.tokens.size())}, windows, halves_[1]);
  std::array batches{start(halves_[0], exchange, 0), start(halves_[1], exchange, 1)};

  const BufferId residual = program_.embedding.output;
  const Range entering = entering_blocks(program_, assignment_.cut, assignment_.rank);
  uint32_t row = 0;
  for (const Batch& batch : batches) {
    const BufferView own = batch.machine.view(residual);
    copy_rows(handover(step, operations_.begin), row, own, 0, entering, own.rows);
    row += own.rows;
  }
  for (bool unfinished = true; unfinished;) {
    unfinished = false;
    for (Batch& batch : batches) unfinished |= resume(batch);
  }
  if (assignment_.ends_pipeline()) return;
  const Range leaving = assignment_.blocks(program_[residual].axis, Reach::own);
  row = 0;
  for (const Batch& batch : batches) {
    const BufferView own = batch.machine.view(residual);
    copy_rows(own, 0, handover(step, operations_.end), row, leaving, own.rows);
    row += own.rows;
  }
}

// Runs until the batch has posted an exchange; false if it is finished instead.
bool Runner::resume(Batch& batch) {
  Machine& machine = batch.machine;
  if (batch.finished) return false;
  if (!std::exchange(batch.started, true) && offload_ != nullptr) offload_->enter(machine);
  if (batch.awaited) {
    machine.work = {};
    finish_gather(*std::exchange(batch.awaited, std::nullopt), machine);
    if (offload_ != nullptr) offload_->take_gathered(machine);
    count(machine);
    ++machine.operation;
  }
  for (; machine.tokens > 0; ++machine.operation) {
    if (machine.operation == program_.prologue().end) machine.operation = operations_.begin;
    if (machine.operation == operations_.end) break;
    throw_if_interrupted();
    if (stripes(machine)) {
      run_striped(batch);
      return true;
    }
    if (!std::holds_alternative<Gather>(program_.operations[machine.operation])) {
      compute(machine);
    } else if (assignment_.gathers()) {
      post(batch);
      return true;
    }
  }
  batch.finished = true;
  if (offload_ != nullptr) offload_->leave(machine);
  return false;
}

// Whether this is a product whose result alone is gathered next, and is worth two writes.
bool Runner::stripes(const Machine& machine) const {
  if (!assignment_.gathers() || machine.operation + 1 == operations_.end) return false;
  const auto* project = std::get_if<Project>(&program_.operations[machine.operation]);
  const auto* gather = std::get_if<Gather>(&program_.operations[machine.operation + 1]);
  return project != nullptr && gather != nullptr && gather->buffers.size() == 1 &&
         gather->buffers[0] == project->output &&
         wire_block_bytes(program_, *gather) * machine.tokens *
                 program_.axis_of(project->output).blocks() >=
             least_striped_bytes;
}

void Runner::run_striped(Batch& batch) {
  Machine& machine = batch.machine;
  const size_t product = machine.operation;
  for (const Stripe stripe : {Stripe::first, Stripe::second}) {
    machine.operation = product;
    machine.stripe = stripe;
    compute(machine);
    machine.operation = product + 1;
    post(batch);
  }
  machine.stripe = Stripe::whole;
}

void Runner::post(Batch& batch) {
  Machine& machine = batch.machine;
  machine.work = {};
  if (offload_ != nullptr) offload_->fetch_share(machine);
  batch.awaited = start_gather(machine.stripe, machine);
  count(machine);
}

void Runner::compute(Machine& machine) {
  if (offload_ != nullptr) return offload_->compute(machine);
  machine.work = {};
  std::visit(
      [&]<class Kind>(const Kind& operation) {
        if constexpr (!std::is_same_v<Kind, Gather>) execute(operation, machine);
      },
      program_.operations[machine.operation]);
  count(machine);
  if (seconds_unattended_ < seconds_between_advances) return;
  seconds_unattended_ = 0;
  machine.exchange.advance();
}

void Runner::count(const Machine& machine) {
  const double seconds = watch_.lap();
  seconds_unattended_ += seconds;
  profiler_.add(machine.operation, decoding_, seconds, machine.work.bytes, machine.work.products);
}

std::pair<BufferView, uint32_t> Runner::result(BufferId id, uint32_t output) const {
  if (!halved_) return {BufferView::of(assignment_, layout_, memory_, id, outputs_), output};
  const auto early = static_cast<uint32_t>(halves_[0].outputs.size());
  const size_t half = output < early ? 0 : 1;
  return {BufferView::of(assignment_, layout_.half, memory_ + half * layout_.half_bytes, id,
                         halves_.at(half).outputs.size()),
          output - half * early};
}

std::span<const float> Runner::logits(uint32_t output) const {
  const auto [rows, row] = result(program_.logits, output);
  return {rows.at(rows.held.begin, row), rows.row_stride()};
}

void Runner::read_hidden(uint32_t output, std::span<float> values) const {
  const HiddenState& hidden = program_.hidden;
  const auto [weighed, row] = result(hidden.values, output);
  const float factor = hidden.factors ? *result(*hidden.factors, output).first.at(0, row) : 1;
  const uint32_t first =
      assignment_.blocks(program_[hidden.values].axis, Reach::own).begin * block_size;
  for (uint32_t i = 0; i < values.size(); ++i) values[i] = *weighed.value(first + i, row) * factor;
}

}  // namespace caravan::cpu
