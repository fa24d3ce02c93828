#include "node/own_resources.h"

#include <algorithm>
#include <map>

#include "node/gpu.h"
#include "node/loading_memory.h"
#include "os/resources.h"

namespace caravan {
namespace {

// What a card's node comes to take of its host: the driver, and the buffers that cross the bus.
constexpr Bytes host_memory_for_card = mebibytes(256);

// What the kernel charges beside a process's own pages: page tables, which are 1/512 of them, its
// stacks and descriptors, and the file pages that are being read.
Bytes without_kernel_memory(Bytes room) {
  return {room.count - std::min(room.count, room.count / 256 + mebibytes(2).count)};
}

OwnResources host_resources(const NodeOptions& options, const Transport& transport, Bytes kept) {
  if (options.given_resources) return {*options.given_resources, {}, true};
  // Code that has yet to be paged in, the Program, and each thread's stack.
  const Bytes margin = mebibytes(6) + kibibytes(uint64_t{256} * options.threads);
  const Bytes held = anonymous_memory();
  const Bytes process{resident_memory().count - std::min(kept, held).count};
  NodeResources node{.isa = std::string(choose_instruction_set(options.isa).name),
                     .threads = options.threads,
                     .overhead = process + transport.memory() + cache_memory(options) + margin,
                     .budget = options.memory.value_or(unlimited_memory),
                     .host = host_name(),
                     .machine = machine_identity(),
                     .version = CARAVAN_VERSION,
                     .cores = usable_cores(),
                     .throttling = processor_throttling()};
  // Threads compute, load, and keep the links alive.
  if (const auto room = address_space_room(options.threads + std::min(node.cores, 16U) + 1)) {
    node.budget = std::min(node.budget, *room + resident_memory());
  }
  for (const MemoryLimit& limit : memory_limits()) {
    node.pools.push_back(
        {fmt::format("{} {}", limit.key, node.machine), without_kernel_memory(limit.room) + held});
    node.budget = std::min(node.budget, node.pools.back().size);
  }
  return {node, held};
}

}  // namespace

OwnResources own_resources(const NodeOptions& options, const Transport& transport, Bytes kept) {
  if (!options.gpu || options.given_resources) return host_resources(options, transport, kept);
  const VulkanDevice device = find_gpu(options);
  OwnResources own = host_resources(options, transport, kept);
  NodeResources& node = own.resources;
  node.isa = device.name;
  node.device = gpu_name(device.index);
  node.gpu = {device.limits, device.kind == VulkanDevice::Kind::discrete};
  const Bytes budget = gpu_budget(device, options);
  if (node.is_card()) {
    own.claims = std::exchange(node.pools, {});
    for (MemoryPool& claim : own.claims) {
      claim.size = host_memory_for_card + transport.memory() + cache_memory(options);
    }
    own.held = node.overhead = {};
    node.budget = budget;
  }
  node.overhead += gpu_driver_memory;
  node.budget = std::min(node.budget, budget);
  node.pools.push_back({fmt::format("{} {}", node.device, node.machine), device.free_memory});
  return own;
}

// A pool's size is the room that was left in it, and what all its nodes had taken by then.
std::vector<NodeResources> with_pools_joined(std::vector<OwnResources> reports) {
  struct Shared {
    Bytes room = unlimited_memory;
    Bytes held;
  };
  std::map<std::string, Shared> pools;
  for (const OwnResources& own : reports) {
    for (const MemoryPool& pool : own.resources.pools) {
      Shared& shared = pools[pool.key];
      const uint64_t held = std::min(own.held, pool.size).count;
      shared = {std::min(shared.room, Bytes{pool.size.count - held}), shared.held + Bytes{held}};
    }
  }
  for (const OwnResources& own : reports) {
    for (const MemoryPool& claim : own.claims) {
      Bytes& room = pools[claim.key].room;
      room.count -= std::min(room, claim.size).count;
    }
  }
  std::vector<NodeResources> nodes;
  for (OwnResources& own : reports) {
    for (MemoryPool& pool : own.resources.pools) {
      pool.size = pools[pool.key].room + pools[pool.key].held;
    }
    nodes.push_back(std::move(own.resources));
  }
  return nodes;
}

Bytes host_budget(const NodeOptions& options, const Transport& transport) {
  return host_resources(options, transport, {}).resources.budget;
}

}  // namespace caravan
