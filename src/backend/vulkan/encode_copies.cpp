#include "backend/vulkan/encoder.h"

namespace caravan::vulkan {
namespace {

// Entries of a list in the work buffer, each a row of the source.
struct Picks {
  uint32_t start = absent;
  Extent extent;
};

void copy_items(BufferId like, uint32_t rows, const Placed& from, const Placed& to, Picks picks,
                Encoder& encoder, std::optional<WeightId> order = {}) {
  const cpu::BufferView buffer = encoder.machine.view(like);
  const uint32_t item_words = words(item_bytes(buffer.storage));
  encoder.recorder.access({from.extent, picks.extent}, {to.extent});
  encoder.recorder.dispatch(
      {Shader::copy},
      CopyParameters{.tasks = ceil_div(buffer.held.size() * rows * item_words, threads),
                     .first_block = buffer.held.begin,
                     .blocks = buffer.held.size(),
                     .rows = rows,
                     .item_words = item_words,
                     .picks = picks.start,
                     .order = encoder.vector(order),
                     .last_value = encoder.program.axis_of(like).length - 1,
                     .source = from.view,
                     .result = to.view});
}

}  // namespace

void encode(const Reorder& operation, Encoder& encoder) {
  copy_items(operation.output, encoder.machine.view(operation.output).rows,
             encoder.place(operation.input), encoder.place(operation.output), {}, encoder,
             operation.order);
}

void encode(const Dispatch& operation, Encoder& encoder) {
  const RoutingPlaces routing = encoder.routing(operation.routing);
  copy_items(operation.output, encoder.machine.view(operation.output).rows,
             encoder.place(operation.input), encoder.place(operation.output),
             {routing.slot_tokens, routing.extent}, encoder);
}

// Threads keep no order, so the rows go to the spill and back.
void encode(const KeepOutputs& operation, Encoder& encoder) {
  const auto outputs = static_cast<uint32_t>(encoder.machine.step.outputs.size());
  if (outputs == encoder.machine.tokens || outputs == 0) return;
  const Picks wanted{words(encoder.tables.begin + encoder.layout.tables.outputs), encoder.tables};
  for (const bool back : {false, true}) {
    uint64_t spill = encoder.layout.spill_offset;
    for (const BufferId id : operation.buffers) {
      const Placed all = encoder.place(id);
      const Placed spilled = encoder.place_at(id, outputs, spill);
      if (back) {
        copy_items(id, outputs, spilled, encoder.place_at(id, outputs, all.extent.begin), {},
                   encoder);
      } else {
        copy_items(id, outputs, all, spilled, wanted, encoder);
      }
      spill = spilled.extent.end;
    }
  }
}

}  // namespace caravan::vulkan
