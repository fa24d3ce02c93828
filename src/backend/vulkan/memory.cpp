#include "backend/vulkan/memory.h"

#include <algorithm>

#include "os/interrupt.h"

namespace caravan::vulkan {
namespace {

DeviceLayout possible_layout(const Assignment& assignment, const VulkanDevice& device) {
  DeviceLayout layout = lay_out_on_device(assignment, device.limits);
  if (!layout.obstacle.empty()) {
    fail_as(ErrorKind::does_not_fit, "on {}, {}", device.name, layout.obstacle);
  }
  return layout;
}

}  // namespace

Memory::Memory(Assignment assignment, const VulkanOptions& options)
    : assignment_(std::move(assignment)),
      device_(options),
      layout_(possible_layout(assignment_, device_.hardware().description)),
      product_of_(assignment_.program->weights.size()),
      work_(device_.allocate(layout_.work_bytes, Place::device)),
      vectors_(device_.allocate(layout_.vector_bytes, Place::device)),
      mirror_(device_.allocate({layout_.spill_offset}, Place::host)),
      staging_(device_, layout_.staging_bytes) {
  for (const Bytes size : layout_.slab_buffers) {
    slabs_.push_back(device_.allocate(size, Place::device));
  }
  // A driver that only promised the memory must now find it.
  const auto clear = [&](const DeviceBuffer& buffer) {
    throw_if_interrupted();
    staging_.clear(buffer);
    staging_.flush();
  };
  clear(work_);
  clear(vectors_);
  std::ranges::for_each(slabs_, clear);

  const std::vector<Operation>& operations = assignment_.program->operations;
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
  staging_.write([&](Visit visit) { visit_blocks(piece, visit); },
                 [&](std::span<std::byte> part) {
                   std::copy_n(packed, part.size(), part.begin());
                   packed += part.size();
                 });
}

void Memory::read_packed(const Piece& piece, std::byte* packed) const {
  staging_.read(
      [&](Visit visit) { visit_blocks(piece, visit); },
      [&](std::span<const std::byte> part) { packed = std::ranges::copy(part, packed).out; });
}

Bytes Memory::page_bytes(uint32_t pool) const {
  Bytes size;
  visit_page(pool, 0, [&](Region region) { size += {region.size}; });
  return size;
}

void Memory::copy_page(uint32_t pool, uint32_t from, uint32_t to) {
  staging_.barrier();
  visit_page(pool, 0, [&](Region first) {
    staging_.copy({first.buffer, first.offset + from * first.size, first.size},
                  first.offset + to * first.size);
  });
}

void Memory::read_page(uint32_t pool, uint32_t page, Take take) {
  staging_.read([&](Visit visit) { visit_page(pool, page, visit); }, take);
}

void Memory::write_page(uint32_t pool, uint32_t page, Fill fill) {
  staging_.barrier();
  staging_.write([&](Visit visit) { visit_page(pool, page, visit); }, fill);
}

}  // namespace caravan::vulkan
