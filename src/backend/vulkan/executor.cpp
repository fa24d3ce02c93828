#include "backend/vulkan/executor.h"

#include <algorithm>
#include <bit>

#include "program/pipeline.h"

namespace caravan::vulkan {
namespace {

template <class Kind>
uint32_t count_operations(const Assignment& assignment) {
  const Range own = assignment.operations();
  return std::ranges::count_if(
      std::span(assignment.program->operations).subspan(own.begin, own.size()),
      [](const Operation& operation) { return std::holds_alternative<Kind>(operation); });
}

uint32_t exchange_count(const Assignment& assignment) {
  return assignment.gathers() ? count_operations<Gather>(assignment) : 0;
}

const Gather& gather_of(const cpu::Machine& machine) {
  return std::get<Gather>(machine.program.operations[machine.operation]);
}

}  // namespace

Executor::Executor(const Memory& memory, const Pipelines& pipelines)
    : layout_(memory.layout()),
      lifetimes_(buffer_lifetimes(*memory.assignment().program, memory.assignment().operations())),
      recorder_(memory, pipelines, 1 + exchange_count(memory.assignment())) {
  const bool integer = count_operations<Quantize>(memory.assignment()) > 0;
  profile_ = {
      {{.name = "GPU", .integer = integer}, {.name = "GPU", .decoding = true, .integer = integer}}};
}

void Executor::start(const Step& step, Exchange& exchange) {
  const auto tokens = static_cast<uint32_t>(step.tokens.size());
  uint32_t longest = threads;
  for (const TokenRun& run : step.runs) longest = std::max(longest, run.first_position + run.count);
  const auto late = std::ranges::lower_bound(step.outputs, ceil_div(tokens, 2U));
  shape_ = {.tokens = tokens,
            .outputs = static_cast<uint32_t>(step.outputs.size()),
            .early_outputs = static_cast<uint32_t>(late - step.outputs.begin()),
            .positions = std::bit_ceil(longest),
            .decoding = tokens == step.runs.size()};
  recorder_.start(shape_, exchange, counts_.at(shape_.decoding ? 1 : 0));
}

uint64_t Executor::tables_offset(const cpu::Machine& machine) const {
  return layout_.tables_offset +
         (machine.batch_memory == machine.memory ? 0 : layout_.tables.bytes);
}

Encoder Executor::encoder(const cpu::Machine& machine) {
  const uint64_t pages = machine.program.windows.size() * machine.step.tokens.size() *
                         (shape_.positions / page_positions);
  const uint64_t size =
      std::min(layout_.tables.pages + sizeof(uint32_t) * pages, layout_.tables.bytes);
  const uint64_t tables = tables_offset(machine);
  return {machine,   machine.program,         layout_,          lifetimes_, shape_,
          recorder_, {tables, tables + size}, machine.operation};
}

void Executor::write_tables(const cpu::Machine& machine) const {
  const Step& step = machine.step;
  std::byte* const start = machine.memory + tables_offset(machine);
  auto* const entries = reinterpret_cast<TokenEntry*>(start + layout_.tables.tokens);
  auto* pages = reinterpret_cast<uint32_t*>(start + layout_.tables.pages);
  uint32_t first = 0;
  for (const TokenRun& run : step.runs) {
    const uint32_t table = words(reinterpret_cast<std::byte*>(pages) - machine.memory);
    for (uint32_t i = 0; i < run.count; ++i) {
      entries[first + i] = {run.first_position + i, table, first + run.count, 0};
    }
    pages = std::copy_n(step.page_tables.begin() + run.first_table,
                        machine.program.windows.size() * run.table_length(), pages);
    first += run.count;
  }
  for (const uint32_t output : step.outputs) entries[output].is_output = 1;
  std::ranges::copy(step.outputs, reinterpret_cast<uint32_t*>(start + layout_.tables.outputs));
}

void Executor::enter(const cpu::Machine& machine) {
  write_tables(machine);
  first_unrecorded_ = 0;
  if (recorder_.replaying()) return;
  const Assignment& assignment = machine.assignment;
  const Encoder batch = encoder(machine);
  recorder_.upload(batch.tables);
  recorder_.upload(batch.extent(machine.program.embedding.output,
                                entering_blocks(machine.program, assignment.cut, assignment.rank)));
}

void Executor::compute(cpu::Machine& machine) {
  if (machine.stripe == Stripe::second) return;  // The first stripe's dispatch has all the rows.
  const bool records = !recorder_.replaying() && machine.operation >= first_unrecorded_;
  Encoder batch = encoder(machine);
  std::visit(
      [&]<class Kind>(const Kind& operation) {
        if constexpr (std::is_same_v<Kind, RotaryAngles>) {
          // A GPU's sines are poor beyond one turn.
          cpu::execute(operation, machine);
          if (records) recorder_.upload(batch.place(operation.output).extent);
        } else if constexpr (!std::is_same_v<Kind, Gather>) {
          if (records) encode(operation, batch);
        }
        if constexpr (std::is_same_v<Kind, Project>) count(work_of(operation, machine));
        if constexpr (std::is_same_v<Kind, Attend>) {
          count(work_of(operation, machine, shape_.decoding));
        }
        if constexpr (std::is_same_v<Kind, KeepOutputs>) {
          machine.tokens = machine.step.outputs.size();
        }
      },
      machine.program.operations[machine.operation]);
  if (records) first_unrecorded_ = batch.through + 1;
}

void Executor::fetch_share(const cpu::Machine& machine) {
  if (machine.stripe == Stripe::second) return;
  if (!recorder_.replaying()) {
    for (const BufferId id : gather_of(machine).buffers) {
      const Range own = machine.assignment.blocks(machine.program[id].axis, Reach::own);
      recorder_.download(encoder(machine).extent(id, own));
    }
  }
  run();
}

void Executor::take_gathered(const cpu::Machine& machine) {
  first_unrecorded_ = 0;
  if (recorder_.replaying()) return;
  for (const BufferId id : gather_of(machine).buffers) {
    recorder_.upload(encoder(machine).place(id).extent);
  }
}

void Executor::leave(const cpu::Machine& machine) {
  const Program& program = machine.program;
  if (!recorder_.replaying()) {
    const Encoder batch = encoder(machine);
    const auto own_part = [&](BufferId id) {
      return batch.extent(id, machine.assignment.blocks(program[id].axis, Reach::own));
    };
    if (machine.assignment.ends_pipeline()) {
      recorder_.download(batch.place(program.logits).extent);
      recorder_.download(own_part(program.hidden.values));
      recorder_.download(batch.place(program.hidden.factors).extent);
    } else {
      recorder_.download(own_part(program.embedding.output));
    }
  }
  run();
}

void Executor::count(cpu::Work work) {
  const size_t kind = shape_.decoding ? 1 : 0;
  counts_.at(kind).bytes_read += work.bytes;
  profile_.at(kind).bytes += work.bytes;
  profile_.at(kind).products += work.products;
}

void Executor::run() { profile_.at(shape_.decoding ? 1 : 0).seconds += recorder_.run(); }

std::vector<ProfileEntry> Executor::profile() const {
  std::vector<ProfileEntry> used(profile_.begin(), profile_.end());
  std::erase_if(used, [](const ProfileEntry& entry) { return entry.seconds == 0; });
  return used;
}

}  // namespace caravan::vulkan
