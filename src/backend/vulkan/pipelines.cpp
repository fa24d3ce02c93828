#include "backend/vulkan/pipelines.h"

#include <filesystem>
#include <string_view>

#include "base/checked.h"
#include "base/mix.h"
#include "os/files.h"
#include "os/interrupt.h"

namespace caravan::vulkan {
namespace {

constexpr Bytes largest_pipeline_cache = mebibytes(64);

// Drivers trust the body of their caches, so a damaged one must never reach them.
std::string cache_heading(std::string_view body) {
  uint64_t hash = body.size();
  for (const char byte : body) hash = mix64(hash ^ static_cast<uint8_t>(byte));
  return fmt::format("caravan pipelines 1 {:016x}\n", hash);
}

std::string read_pipeline_cache(const std::string& path) {
  try {
    const std::string file = read_file(path, largest_pipeline_cache);
    const std::string body = file.substr(file.find('\n') + 1);
    return file.starts_with(cache_heading(body)) ? body : "";
  } catch (const Error&) {
    return {};
  }
}

std::string pipeline_cache_name(const VkPhysicalDeviceProperties& device) {
  std::string name = fmt::format("{:04x}-{:04x}-", device.vendorID, device.deviceID);
  for (const uint8_t byte : device.pipelineCacheUUID) name += fmt::format("{:02x}", byte);
  return name + ".pipelines";
}

}  // namespace

Pipelines::Pipelines(const Device& device, std::span<const Bindings> bindings,
                     const std::string& cache_folder)
    : device_(device) {
  make_layout();
  make_sets(bindings);
  std::string cached;
  if (!cache_folder.empty()) {
    cache_path_ = cache_folder + "/" + pipeline_cache_name(device.hardware().properties);
    cached = read_pipeline_cache(cache_path_);
  }
  cached_bytes_ = cached.size();
  cache_ = device.make(
      device.vk().CreatePipelineCache,
      {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0, cached.size(), cached.data()},
      device.vk().DestroyPipelineCache);
}

void Pipelines::make_layout() {
  const Api& vk = device_.vk();
  std::array<VkDescriptorSetLayoutBinding, Bindings{}.size()> slots{};
  for (uint32_t i = 0; i < slots.size(); ++i) {
    slots[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  set_layout_ = device_.make(
      vk.CreateDescriptorSetLayout,
      {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, slots.size(), slots.data()},
      vk.DestroyDescriptorSetLayout);
  const VkPushConstantRange parameters{VK_SHADER_STAGE_COMPUTE_BIT, 0, parameter_bytes};
  layout_ = device_.make(vk.CreatePipelineLayout,
                         {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1,
                          &set_layout_.get(), 1, &parameters},
                         vk.DestroyPipelineLayout);
}

void Pipelines::make_sets(std::span<const Bindings> bindings) {
  const Api& vk = device_.vk();
  const auto count = static_cast<uint32_t>(bindings.size());
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                  count * uint32_t{Bindings{}.size()}};
  pool_ = device_.make(vk.CreateDescriptorPool,
                       {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, count, 1, &size},
                       vk.DestroyDescriptorPool);
  for (const Bindings& buffers : bindings) {
    const VkDescriptorSetAllocateInfo wish{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                           pool_.get(), 1, &set_layout_.get()};
    device_.check(vk.AllocateDescriptorSets(device_.handle(), &wish, &sets_.emplace_back()));
    for (uint32_t i = 0; i < buffers.size(); ++i) {
      const VkDescriptorBufferInfo whole{buffers[i], 0, VK_WHOLE_SIZE};
      const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                       .dstSet = sets_.back(),
                                       .dstBinding = i,
                                       .descriptorCount = 1,
                                       .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                       .pBufferInfo = &whole};
      vk.UpdateDescriptorSets(device_.handle(), 1, &write, 0, nullptr);
    }
  }
}

void Pipelines::compile(const Kernel& kernel) {
  if (compiled_.contains(kernel)) return;
  throw_if_interrupted();
  const Api& vk = device_.vk();
  const VulkanDevice& offers = device_.hardware().description;
  const std::span<const uint32_t> code =
      shader_code(kernel.shader, kernel.shader == Shader::project ? offers.integer_dot_products
                                                                  : offers.subgroup_operations);
  const auto module = device_.make(
      vk.CreateShaderModule,
      {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size_bytes(), code.data()},
      vk.DestroyShaderModule);
  std::array<VkSpecializationMapEntry, Kernel{}.constants.size()> entries{};
  for (uint32_t i = 0; i < entries.size(); ++i) entries[i] = {i, 4 * i, 4};
  const VkSpecializationInfo constants{entries.size(), entries.data(), sizeof kernel.constants,
                                       kernel.constants.data()};
  const VkComputePipelineCreateInfo wish{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
                VK_SHADER_STAGE_COMPUTE_BIT, module.get(), "main", &constants},
      .layout = layout_.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  device_.check(
      vk.CreateComputePipelines(device_.handle(), cache_.get(), 1, &wish, nullptr, &pipeline));
  compiled_[kernel] = {device_.handle(), pipeline, vk.DestroyPipeline};
}

void Pipelines::save() const {
  if (cache_path_.empty()) return;
  size_t size = 0;
  const auto fetch = [&](void* to) {
    return device_.vk().GetPipelineCacheData(device_.handle(), cache_.get(), &size, to) ==
           VK_SUCCESS;
  };
  if (!fetch(nullptr) || size == cached_bytes_) return;
  std::string body(size, '\0');
  if (!fetch(body.data())) return;
  body.resize(size);
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(cache_path_).parent_path(), ignored);
  try {
    const std::string content = cache_heading(body) + body;
    OutputFile file(cache_path_);
    file.append(std::as_bytes(std::span(content)));
    file.commit();
  } catch (const Error&) {
    // The next start compiles again.
  }
}

void Pipelines::dispatch(VkCommandBuffer commands, const Kernel& kernel, uint32_t bindings,
                         std::span<const std::byte> parameters, uint32_t tasks) const {
  constexpr uint32_t widest_grid = 65535;
  const auto pipeline = compiled_.find(kernel);
  ensure(pipeline != compiled_.end(), "every kernel is compiled before the first Step");
  const Api& vk = device_.vk();
  vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->second.get());
  vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_.get(), 0, 1,
                           &sets_[bindings], 0, nullptr);
  vk.CmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, parameters.size(),
                      parameters.data());
  const uint32_t lines = ceil_div(tasks, widest_grid);
  vk.CmdDispatch(commands, ceil_div(tasks, lines), lines, 1);
}

}  // namespace caravan::vulkan
