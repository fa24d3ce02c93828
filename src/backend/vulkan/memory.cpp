#include "backend/vulkan/memory.h"

#include <algorithm>

#include "os/interrupt.h"

namespace caravan::vulkan {

Memory::Memory(const Device& device, const Assignment& assignment, const DeviceLayout& layout)
    : device_(device),
      assignment_(assignment),
      layout_(layout),
      product_of_(assignment.program->weights.size()),
      work_(device.allocate(layout.work_bytes, Place::device)),
      vectors_(device.allocate(layout.vector_bytes, Place::device)),
      mirror_(device.allocate({layout.spill_offset}, Place::host)),
      staging_(device.allocate(layout.staging_bytes, Place::host)),
      commands_(device, 1) {
  for (const Bytes size : layout.slab_buffers) {
    slabs_.push_back(device.allocate(size, Place::device));
  }
  // Ragged vectors end in zeros, and a driver that only promised the memory must now find it.
  const auto clear = [&](const DeviceBuffer& buffer) {
    throw_if_interrupted();
    device.vk().CmdFillBuffer(open_commands(), buffer.get(), 0, VK_WHOLE_SIZE, 0);
    run_commands();
  };
  clear(work_);
  clear(vectors_);
  std::ranges::for_each(slabs_, clear);

  const std::vector<Operation>& operations = assignment.program->operations;
  for (uint32_t i = 0; i < operations.size(); ++i) {
    const auto* project = std::get_if<Project>(&operations[i]);
    if (project == nullptr) continue;
    product_of_[static_cast<size_t>(project->linear.matrix)] = i;
    if (project->up) product_of_[static_cast<size_t>(project->up->matrix)] = i;
  }
}

std::vector<Bindings> Memory::bindings() const {
  std::vector<Bindings> all;
  for (const DeviceBuffer& slab : slabs_) all.push_back({work_.get(), vectors_.get(), slab.get()});
  if (all.empty()) all.push_back({work_.get(), vectors_.get(), vectors_.get()});
  return all;
}

void Memory::visit_blocks(const Piece& piece, Visit visit) const {
  const Program& program = *assignment_.program;
  const Weight& weight = program[piece.weight];
  const uint64_t size = held_block_bytes(weight);
  const auto place_in = [&](Range held, uint32_t block) {
    return uint64_t{piece.matrix} * held.size() + block - held.begin;
  };
  if (weight.is_vector()) {
    const uint64_t start = layout_.vectors[static_cast<size_t>(piece.weight)];
    return visit({vectors_.get(),
                  start + place_in(assignment_.held(weight), piece.blocks.begin) * size,
                  piece.blocks.size() * size});
  }
  const uint32_t operation = product_of_[static_cast<size_t>(piece.weight)];
  const auto& project = std::get<Project>(program.operations[operation]);
  const uint64_t stride = tile_pair_bytes(program, project);
  const uint64_t within = piece.weight == project.linear.matrix ? 0 : stride - size;
  for (const Slab& slab : layout_.slabs[operation]) {
    const uint32_t end = std::min(slab.items.end, piece.blocks.end);
    for (uint32_t block = std::max(slab.items.begin, piece.blocks.begin); block < end; ++block) {
      visit({slabs_[slab.buffer].get(), slab.offset + place_in(slab.items, block) * stride + within,
             size});
    }
  }
}

void Memory::visit_page(uint32_t pool, uint32_t page, Visit visit) const {
  const Program& program = *assignment_.program;
  const uint64_t pages = assignment_.capacity.pool_pages(program.windows[pool]);
  for (size_t i = 0; i < program.operations.size(); ++i) {
    const auto* attend = std::get_if<Attend>(&program.operations[i]);
    if (attend == nullptr || attend->page_pool != pool) continue;
    const CacheShape shape{assignment_.capacity.cache_type,
                           program.axis_of(attend->keys).head_size};
    for (const Slab& slab : layout_.slabs[i]) {
      for (uint32_t head = 0; head < slab.items.size(); ++head) {
        visit({slabs_[slab.buffer].get(), slab.offset + (head * pages + page) * shape.page_bytes(),
               shape.page_bytes()});
      }
    }
  }
}

void Memory::write_packed(const Piece& piece, const std::byte* packed) {
  const std::lock_guard lock(mutex_);
  write([&](Visit visit) { visit_blocks(piece, visit); }, packed);
}

void Memory::read_packed(const Piece& piece, std::byte* packed) {
  const std::lock_guard lock(mutex_);
  read([&](Visit visit) { visit_blocks(piece, visit); }, packed);
}

Bytes Memory::page_bytes(uint32_t pool) const {
  Bytes size;
  visit_page(pool, 0, [&](Region region) { size += {region.size}; });
  return size;
}

void Memory::copy_page(uint32_t pool, uint32_t from, uint32_t to) {
  if (from == to) return;
  const std::lock_guard lock(mutex_);
  VkCommandBuffer commands = open_commands();
  commands_.barrier(0);
  visit_page(pool, 0, [&](Region first) {
    const VkBufferCopy copy{first.offset + from * first.size, first.offset + to * first.size,
                            first.size};
    device_.vk().CmdCopyBuffer(commands, first.buffer, first.buffer, 1, &copy);
  });
}

void Memory::read_page(uint32_t pool, uint32_t page, std::byte* bytes) {
  const std::lock_guard lock(mutex_);
  read([&](Visit visit) { visit_page(pool, page, visit); }, bytes);
}

void Memory::write_page(uint32_t pool, uint32_t page, const std::byte* bytes) {
  const std::lock_guard lock(mutex_);
  open_commands();
  commands_.barrier(0);
  write([&](Visit visit) { visit_page(pool, page, visit); }, bytes);
}

void Memory::flush() {
  const std::lock_guard lock(mutex_);
  run_commands();
}

void Memory::write(Regions regions, const std::byte* from) {
  regions([&](Region region) {
    if (staged_bytes_ + region.size > staging_.size.count) run_commands();
    std::copy_n(from, region.size, staging_.mapped + staged_bytes_);
    const VkBufferCopy copy{staged_bytes_, region.offset, region.size};
    device_.vk().CmdCopyBuffer(open_commands(), staging_.get(), region.buffer, 1, &copy);
    staged_bytes_ += region.size;
    from += region.size;
  });
}

void Memory::read(Regions regions, std::byte* to) {
  run_commands();
  const auto deliver = [&] {
    const uint64_t size = staged_bytes_;
    run_commands();
    to = std::copy_n(staging_.mapped, size, to);
  };
  regions([&](Region region) {
    if (staged_bytes_ + region.size > staging_.size.count) deliver();
    const VkBufferCopy copy{region.offset, staged_bytes_, region.size};
    device_.vk().CmdCopyBuffer(open_commands(), region.buffer, staging_.get(), 1, &copy);
    staged_bytes_ += region.size;
  });
  deliver();
}

VkCommandBuffer Memory::open_commands() {
  if (!open_) commands_.begin(0);
  open_ = true;
  return commands_[0];
}

void Memory::run_commands() {
  staged_bytes_ = 0;
  if (!std::exchange(open_, false)) return;
  commands_.end(0);
  commands_.run(0);
}

}  // namespace caravan::vulkan
