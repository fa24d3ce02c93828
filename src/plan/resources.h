#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/units.h"
#include "program/buffer_limits.h"

namespace caravan {

inline constexpr Bytes unlimited_memory{uint64_t{1} << 60};

/// Memory that several nodes may draw on: a machine's, a cgroup's, or a shared `--memory`.
struct MemoryPool {
  std::string key;  ///< The same for all that share it.
  Bytes size;       ///< For their planned memory together.
  CARAVAN_FIELDS(key, size)
};

/// What all of a node's threads get done in a second. Zeros mean that nobody measured it.
struct NodeSpeed {
  double read_bytes_per_s = 0;      ///< Weights multiplied by one token, from main memory.
  double int8_products_per_s = 0;   ///< Multiply-adds in a batch, with quantized weights.
  double float_products_per_s = 0;  ///< The same with floats.
  /// The part of the time in which it has its cores, despite a quota or other programs. The rates
  /// above allow for it.
  double time_share = 1;
  CARAVAN_FIELDS(read_bytes_per_s, int8_products_per_s, float_products_per_s, time_share)

  bool known() const { return read_bytes_per_s > 0; }
};

/// Of a GPU that nobody measured: about a Tesla P40's.
inline constexpr NodeSpeed assumed_gpu_speed{300e9, 10e12, 5e12};

/// A node's way to the others. Two nodes get the worse of their figures.
struct Link {
  double latency_s = 0;    ///< One way, from program to program.
  double bytes_per_s = 0;  ///< In each direction, for all peers together; 0 if not measured.
  double message_s = 0;    ///< Processor time to send one message.
  double burst_bytes = 0;  ///< What a shaped link lets through at once after a pause.
  bool shared = false;     ///< As on Wi-Fi: the rate is for all nodes and directions together.
  CARAVAN_FIELDS(latency_s, bytes_per_s, message_s, burst_bytes, shared)

  bool known() const { return bytes_per_s > 0; }
};

/// What a card's driver takes of its memory beside our buffers: its context and the pipelines.
inline constexpr Bytes gpu_driver_memory = mebibytes(128);

struct GpuTraits {
  BufferLimits limits;
  /// Then its node's budget, overhead and pools are the card's, and leave the host's memory out.
  bool has_own_memory = true;
  CARAVAN_FIELDS(limits, has_own_memory)
};

/// What a node says of itself before it is given work.
struct NodeResources {
  std::string isa;  ///< Or the name of its GPU.
  uint32_t threads = 1;
  Bytes overhead;    ///< All that it needs beside its Layout: its process, links and buffers.
  std::string name;  ///< Set by the coordinator.

  Bytes budget = unlimited_memory;  ///< The most that it may plan for, even alone in its pools.
  std::vector<MemoryPool> pools;    ///< They may nest, as a cgroup does in its machine.

  std::string host;     ///< Its host name.
  std::string machine;  ///< Equal for nodes that share cores and a memory bus; empty for none.
  std::string device = "cpu";
  std::string version;
  uint32_t cores = 1;
  std::string throttling;  ///< Why its processor is held back, in words; empty if it is not.

  NodeSpeed speed;          ///< While the other nodes of its machine rest.
  NodeSpeed machine_speed;  ///< Of all those together; unknown if it is the only one.
  Link link;
  std::optional<GpuTraits> gpu;
  /// Set for a coordinator that is to hold only the layers that GPUs cannot.
  bool spare = false;
  CARAVAN_FIELDS(isa, threads, overhead, budget, pools, host, machine, device, version, cores,
                 throttling, speed, machine_speed, link, gpu)

  bool is_card() const { return gpu && gpu->has_own_memory; }

  /// Whether it is the coordinator of a `--local` cluster, or was forked from it.
  bool is_local() const { return name.starts_with("local:"); }
};

}  // namespace caravan
