// A Vulkan driver that passes lavapipe off as a discrete NVIDIA card without 16-bit arithmetic, and
// fails to order. A copy of the library is one card: tests/support/gpus.py writes its settings
// beside it.

#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr uint32_t nvidia = 0x10DE;
constexpr uint32_t card_memory = 0;  // The index of a heap, and of its one type.
constexpr uint32_t host_memory = 1;

struct Card {
  Card() {
    Dl_info self{};
    dladdr(&nvidia, &self);
    std::string lavapipe;
    std::ifstream(self.dli_fname + std::string(".txt")) >> lavapipe >> total_bytes >> free_bytes >>
        granted_bytes >> submissions_left >> pci_bus;
    log.open(self.dli_fname + std::string(".log"), std::ios::app);
    library = dlopen(lavapipe.c_str(), RTLD_NOW);
  }

  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;     ///< What it reports.
  uint64_t granted_bytes = 0;  ///< What it really gives.
  int64_t submissions_left = 0;
  uint32_t pci_bus = 0;
  std::map<VkDeviceMemory, uint64_t> allocations;
  std::ofstream log;  ///< An "a" for each allocation, and a "d" for each dispatch recorded.
  void* library;
} card;

// What lavapipe offers under the name that `Replacement` has taken.
template <auto Replacement>
decltype(Replacement) real = nullptr;

template <class Extension>
Extension* find_in_chain(void* chain, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Extension*>(link);
}

void properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
  real<properties>(device, out);
  out->vendorID = nvidia;
  out->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  out->limits.maxStorageBufferRange = 8 << 20;  // Small models then take several buffers.
  std::strcpy(out->deviceName, "Fake card");
}

void properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* out) {
  real<properties2>(device, out);
  properties(device, &out->properties);
  if (auto* address = find_in_chain<VkPhysicalDevicePCIBusInfoPropertiesEXT>(
          out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)) {
    *address = {address->sType, address->pNext, 0, card.pci_bus};
  }
}

void features2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* out) {
  real<features2>(device, out);
  if (auto* core = find_in_chain<VkPhysicalDeviceVulkan12Features>(
          out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)) {
    core->shaderFloat16 = VK_FALSE;
  }
  if (auto* extension = find_in_chain<VkPhysicalDeviceShaderFloat16Int8Features>(
          out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES)) {
    extension->shaderFloat16 = VK_FALSE;
  }
}

void memory(VkPhysicalDevice /*device*/, VkPhysicalDeviceMemoryProperties* out) {
  *out = {
      .memoryTypeCount = 2,
      .memoryTypes = {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, card_memory},
                      {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                           VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
                       host_memory}},
      .memoryHeapCount = 2,
      .memoryHeaps = {{card.total_bytes, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {uint64_t{64} << 30}}};
}

void memory2(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties2* out) {
  memory(device, &out->memoryProperties);
  if (auto* budget = find_in_chain<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
          out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)) {
    *budget = {budget->sType, budget->pNext, {card.free_bytes, uint64_t{64} << 30}};
  }
}

// A card's extensions take the places of some for drawing, which nothing here needs.
VkResult extensions(VkPhysicalDevice device, const char* layer, uint32_t* count,
                    VkExtensionProperties* out) {
  const VkResult result = real<extensions>(device, layer, count, out);
  for (uint32_t i = 0; out != nullptr && i < *count; ++i) {
    if (out[i].extensionName == std::string(VK_EXT_TRANSFORM_FEEDBACK_EXTENSION_NAME)) {
      out[i] = {VK_EXT_MEMORY_BUDGET_EXTENSION_NAME, 1};
    } else if (out[i].extensionName == std::string(VK_EXT_LINE_RASTERIZATION_EXTENSION_NAME)) {
      out[i] = {VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 2};
    }
  }
  return result;
}

VkResult create_device(VkPhysicalDevice device, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* out) {
  std::vector<const char*> names(info->ppEnabledExtensionNames,
                                 info->ppEnabledExtensionNames + info->enabledExtensionCount);
  std::erase(names, std::string(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME));
  VkDeviceCreateInfo changed = *info;
  changed.enabledExtensionCount = names.size();
  changed.ppEnabledExtensionNames = names.data();
  return real<create_device>(device, &changed, allocator, out);
}

void requirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* out) {
  real<requirements>(device, buffer, out);
  out->memoryTypeBits = 1 << card_memory | 1 << host_memory;
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                  const VkAllocationCallbacks* allocator, VkDeviceMemory* out) {
  card.log << 'a' << std::flush;
  const uint64_t size = info->memoryTypeIndex == card_memory ? info->allocationSize : 0;
  if (size > card.granted_bytes) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo changed = *info;
  changed.memoryTypeIndex = 0;
  const VkResult result = real<allocate>(device, &changed, allocator, out);
  if (result == VK_SUCCESS) card.granted_bytes -= card.allocations[*out] = size;
  return result;
}

void release(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* allocator) {
  card.granted_bytes += card.allocations[memory];
  card.allocations.erase(memory);
  real<release>(device, memory, allocator);
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  card.log << 'd' << std::flush;
  real<dispatch>(commands, x, y, z);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  if (--card.submissions_left < 0) return VK_ERROR_DEVICE_LOST;
  return real<submit>(queue, count, infos, fence);
}

PFN_vkVoidFunction replaced(const char* name, PFN_vkVoidFunction function);

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  return replaced(name, real<device_function>(device, name));
}

template <auto Replacement>
PFN_vkVoidFunction replace(PFN_vkVoidFunction function) {
  real<Replacement> = reinterpret_cast<decltype(Replacement)>(function);
  return reinterpret_cast<PFN_vkVoidFunction>(Replacement);
}

PFN_vkVoidFunction replaced(const char* name, PFN_vkVoidFunction function) {
  static const std::map<std::string, PFN_vkVoidFunction (*)(PFN_vkVoidFunction)> replacements{
      {"vkGetPhysicalDeviceProperties", replace<properties>},
      {"vkGetPhysicalDeviceProperties2", replace<properties2>},
      {"vkGetPhysicalDeviceFeatures2", replace<features2>},
      {"vkGetPhysicalDeviceMemoryProperties", replace<memory>},
      {"vkGetPhysicalDeviceMemoryProperties2", replace<memory2>},
      {"vkEnumerateDeviceExtensionProperties", replace<extensions>},
      {"vkCreateDevice", replace<create_device>},
      {"vkGetDeviceProcAddr", replace<device_function>},
      {"vkGetBufferMemoryRequirements", replace<requirements>},
      {"vkAllocateMemory", replace<allocate>},
      {"vkFreeMemory", replace<release>},
      {"vkCmdDispatch", replace<dispatch>},
      {"vkQueueSubmit", replace<submit>}};
  const auto found = replacements.find(name);
  return function == nullptr || found == replacements.end() ? function : found->second(function);
}

template <class Function>
Function* exported(const char* name) {
  return reinterpret_cast<Function*>(dlsym(card.library, name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these names.
extern "C" VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  return exported<VkResult(uint32_t*)>(__func__)(version);
}

extern "C" PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
  return replaced(name,
                  exported<PFN_vkVoidFunction(VkInstance, const char*)>(__func__)(instance, name));
}
// NOLINTEND(readability-identifier-naming)
