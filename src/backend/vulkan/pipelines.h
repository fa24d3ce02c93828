#pragma once

#include <array>
#include <map>

#include "backend/vulkan/device.h"
#include "backend/vulkan/shaders.h"

namespace caravan::vulkan {

/// A shader with its specialisation constants.
struct Kernel {
  Shader shader;
  std::array<uint32_t, 4> constants{};

  friend auto operator<=>(const Kernel&, const Kernel&) = default;
};

/// The three buffers that a shader sees: work, vectors and one of the slabs'.
using Bindings = std::array<VkBuffer, 3>;

/// Compiles kernels, and remembers the driver's work in a file.
class Pipelines {
 public:
  static constexpr uint32_t parameter_bytes = 128;

  /// A file in `cache_folder` that is missing, damaged or another driver's is ignored.
  Pipelines(const Device& device, std::span<const Bindings> bindings,
            const std::string& cache_folder);

  void compile(const Kernel& kernel);
  /// A folder that cannot be written is no error.
  void save() const;

  /// `bindings` is an index into the constructor's.
  void dispatch(VkCommandBuffer commands, const Kernel& kernel, uint32_t bindings,
                std::span<const std::byte> parameters, uint32_t tasks) const;

 private:
  void make_layout();
  void make_sets(std::span<const Bindings> bindings);

  const Device& device_;
  std::string cache_path_;
  size_t cached_bytes_ = 0;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkDescriptorPool> pool_;
  std::vector<VkDescriptorSet> sets_;
  Owned<VkPipelineCache> cache_;
  std::map<Kernel, Owned<VkPipeline>> compiled_;
};

}  // namespace caravan::vulkan
