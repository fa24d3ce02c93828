#include "backend/vulkan/encoder.h"

namespace caravan::vulkan {

Placed Encoder::place(BufferId id) const {
  const cpu::BufferView buffer = machine.view(id);
  return place_at(id, buffer.rows, buffer.data - machine.memory);
}

Placed Encoder::place_at(BufferId id, uint32_t rows, uint64_t offset) const {
  const Storage storage = program[id].storage;
  const Range held = machine.assignment.held(program[id]);
  const uint32_t item = words(item_bytes(storage));
  View view =
      storage == Storage::rows ? View{0, item, item * held.size()} : View{0, item * rows, item};
  view.start = words(offset) - held.begin * view.block_stride;
  return {view, {offset, offset + uint64_t{rows} * held.size() * item_bytes(storage)}};
}

Extent Encoder::extent(BufferId id, Range blocks) const {
  if (blocks.empty()) return {};
  const cpu::BufferView buffer = machine.view(id);
  return {static_cast<uint64_t>(buffer.at<std::byte>(blocks.begin) - machine.memory),
          static_cast<uint64_t>(buffer.at<std::byte>(blocks.end) - machine.memory)};
}

RoutingPlaces Encoder::routing(std::optional<BufferId> id) const {
  if (!id) return {};
  const cpu::BufferView buffer = machine.view(*id);
  const uint32_t starts = words(buffer.data - machine.memory);
  const auto list = [&](uint32_t index) {
    return starts + program.axis_of(*id).length + 1 + index * buffer.rows;
  };
  const Extent whole{sizeof(uint32_t) * starts, sizeof(uint32_t) * list(routing_words_per_slot)};
  return {starts, list(0), list(1), list(2), list(3), whole};
}

uint32_t Encoder::vector(std::optional<WeightId> id) const {
  if (!id) return absent;
  return words(layout.vectors[static_cast<size_t>(*id)]) -
         machine.assignment.held(program[*id]).begin * block_size;
}

size_t Encoder::next_index() const {
  size_t index = through + 1;
  while (!machine.assignment.gathers() && index < program.operations.size() &&
         std::holds_alternative<Gather>(program.operations[index])) {
    ++index;
  }
  return index;
}

}  // namespace caravan::vulkan
