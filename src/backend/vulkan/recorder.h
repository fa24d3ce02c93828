#pragma once

#include <initializer_list>
#include <optional>

#include "backend/vulkan/memory.h"

namespace caravan::vulkan {

/// Bytes of the work buffer.
struct Extent {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool overlaps(Extent other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
};

/// Stands for all the cache's pages.
inline constexpr Extent cache_extent{UINT64_MAX - 1, UINT64_MAX};

/// All that a Step's commands depend on. The rest reaches the shaders through tables.
struct StepShape {
  uint32_t tokens;
  uint32_t outputs;
  uint32_t early_outputs;  ///< In its first half.
  uint32_t positions;      ///< A power of two that no sequence is longer than.
  bool decoding;

  friend bool operator==(const StepShape&, const StepShape&) = default;
};

/// Keeps the command buffers of the latest few shapes of Step. A Step calls `start`, gives its
/// commands unless it is `replaying`, calls `run` wherever the host needs results, and then
/// `finish`. It allocates nothing after it is made. Its arguments must outlive it.
class Recorder {
 public:
  /// `runs` is the most calls of `run` in a batch.
  Recorder(const Memory& memory, const Pipelines& pipelines, uint32_t runs);

  /// The exchange is kept moving while the device works.
  void start(const StepShape& shape, Exchange& exchange, DeviceCounts& counts);
  bool replaying() const { return current_->shape.has_value(); }
  /// Submits what has been given, and waits for it. Returns the seconds waited since the last call.
  double run();
  void finish();

  /// Says what the next commands touch. There is a barrier only if earlier ones may interfere.
  void access(std::initializer_list<Extent> reads, std::initializer_list<Extent> writes);

  template <class Parameters>
  void dispatch(const Kernel& kernel, const Parameters& parameters, uint32_t slab_buffer = 0) {
    static_assert(sizeof parameters <= Pipelines::parameter_bytes);
    if (parameters.tasks == 0) return;
    pipelines_.dispatch(open(), kernel, slab_buffer, std::as_bytes(std::span(&parameters, 1)),
                        parameters.tasks);
    ++segment().dispatches;
  }

  /// For one of many multiply-adds. In a long Step it may be divided, and what came before may run
  /// at once, so that no submission holds the device for long.
  template <class Parameters>
  void dispatch_heavy(const Kernel& kernel, Parameters parameters, uint32_t slab_buffer,
                      uint64_t products) {
    const uint64_t tasks = parameters.tasks;
    const uint64_t parts = std::min(tasks, parts_for(products));
    for (uint64_t part = 0; part < parts; ++part) {
      spend(products / parts);
      parameters.first_task = tasks * part / parts;
      parameters.tasks = tasks * (part + 1) / parts - parameters.first_task;
      dispatch(kernel, parameters, slab_buffer);
    }
  }

  /// Copy between the work buffer and its mirror.
  void upload(Extent extent);
  void download(Extent extent);

 private:
  /// One command buffer.
  struct Segment {
    uint32_t dispatches = 0;
    uint32_t barriers = 0;
  };

  struct Recording {
    CommandBuffers commands;
    std::vector<Segment> segments;
    std::optional<StepShape> shape;  ///< Set once it is complete.
    uint64_t last_use = 0;
  };

  Segment& segment() { return current_->segments[segment_]; }
  bool is_long() const { return current_ == recordings_.data(); }
  uint64_t parts_for(uint64_t products) const;
  void spend(uint64_t products);
  VkCommandBuffer open();
  void submit();
  void forget_accesses();
  void copy(const DeviceBuffer& from, const DeviceBuffer& to, Extent extent);

  const Device& device_;
  const Memory& memory_;
  const Pipelines& pipelines_;
  std::vector<Recording> recordings_;  ///< The first is for long Steps, which may be cut.
  uint64_t steps_ = 0;

  // Of the Step under way.
  StepShape shape_{};
  Exchange* exchange_ = nullptr;
  DeviceCounts* counts_ = nullptr;
  Recording* current_ = nullptr;
  uint32_t segment_ = 0;
  bool open_ = false;
  bool was_cut_ = false;  ///< Then its command buffers lack what came before each cut.
  uint64_t spent_products_ = 0;
  double waited_seconds_ = 0;
  // Since the last barrier.
  std::vector<Extent> read_;
  std::vector<Extent> written_;
};

}  // namespace caravan::vulkan
