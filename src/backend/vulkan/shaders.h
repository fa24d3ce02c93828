#pragma once

#include <cstdint>
#include <span>

namespace caravan::vulkan {

/// The files of shaders/, in the order of cmake/vulkan.cmake.
enum class Shader : uint8_t { project, norm, heads, attend, route, merge, copy, add, probe };

/// Its SPIR-V. `extended` is with integer dot products for `project`, and with subgroup operations
/// for the others that add across threads.
std::span<const uint32_t> shader_code(Shader shader, bool extended);

}  // namespace caravan::vulkan
