#include "backend/vulkan/instance.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "os/shared_library.h"

namespace caravan::vulkan {
namespace {

PFN_vkGetInstanceProcAddr open_loader() {
  try {
    return SharedLibrary("libvulkan.so.1")
        .find<std::remove_pointer_t<PFN_vkGetInstanceProcAddr>>("vkGetInstanceProcAddr");
  } catch (const Error&) {
    fail("the Vulkan loader (libvulkan.so.1) is not installed");
  }
}

// Vulkan's lists are asked for twice: first for their length.
template <class Item, class Ask>
std::vector<Item> list_of(const Ask& ask) {
  uint32_t count = 0;
  ask(&count, static_cast<Item*>(nullptr));
  std::vector<Item> items(count);
  if (count > 0) ask(&count, items.data());
  items.resize(count);
  return items;
}

std::string vendor_name(uint32_t id) {
  switch (id) {
    case 0x1002: return "AMD";
    case 0x1010: return "Imagination";
    case 0x106B: return "Apple";
    case 0x10DE: return "NVIDIA";
    case 0x13B5: return "Arm";
    case 0x14E4: return "Broadcom";
    case 0x5143: return "Qualcomm";
    case 0x8086: return "Intel";
    case VK_VENDOR_ID_MESA: return "Mesa";
    default: return fmt::format("vendor {:#x}", id);
  }
}

VulkanDevice::Kind kind_of(VkPhysicalDeviceType type) {
  using enum VulkanDevice::Kind;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU              ? software
         : type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? integrated
                                                          : discrete;
}

// One that does not draw is best: the desktop's work then need not queue behind ours.
std::optional<uint32_t> computing_family(const Api& vk, VkPhysicalDevice device) {
  const auto families = list_of<VkQueueFamilyProperties>([&](uint32_t* count, auto* items) {
    vk.GetPhysicalDeviceQueueFamilyProperties(device, count, items);
  });
  std::optional<uint32_t> found;
  for (uint32_t i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    if ((families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0) return i;
    if (!found) found = i;
  }
  return found;
}

void read_abilities(const Api& vk, bool knows_dots, Hardware& hardware) {
  VkPhysicalDeviceShaderIntegerDotProductProperties dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  VkPhysicalDeviceSubgroupProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, knows_dots ? &dots : nullptr};
  VkPhysicalDeviceMaintenance3Properties sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES, &subgroups};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &sizes};
  vk.GetPhysicalDeviceProperties2(hardware.handle, &properties);
  VkPhysicalDeviceShaderIntegerDotProductFeatures offered{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     knows_dots ? &offered : nullptr};
  vk.GetPhysicalDeviceFeatures2(hardware.handle, &features);

  VulkanDevice& device = hardware.description;
  const VkPhysicalDeviceLimits& limits = properties.properties.limits;
  device.limits = {
      {std::min<uint64_t>(limits.maxStorageBufferRange, sizes.maxMemoryAllocationSize)},
      limits.maxMemoryAllocationCount};
  // A GPU that emulates them is quicker with floats.
  device.integer_dot_products = offered.shaderIntegerDotProduct != 0 &&
                                (dots.integerDotProduct4x8BitPackedSignedAccelerated != 0 ||
                                 device.kind == VulkanDevice::Kind::software);
  device.subgroup_operations =
      (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0;
}

void read_memory(const Api& vk, bool knows_budget, Hardware& hardware) {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           knows_budget ? &budget : nullptr};
  vk.GetPhysicalDeviceMemoryProperties2(hardware.handle, &memory);
  hardware.memory = memory.memoryProperties;

  VulkanDevice& device = hardware.description;
  for (uint32_t i = 0; i < hardware.memory.memoryHeapCount; ++i) {
    const VkMemoryHeap& heap = hardware.memory.memoryHeaps[i];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    if (heap.size <= device.total_memory.count) continue;
    hardware.heap = i;
    device.total_memory = {heap.size};
  }
  const uint64_t allowed = std::min(budget.heapBudget[hardware.heap], device.total_memory.count);
  device.reports_free_memory = knows_budget;
  device.free_memory = {knows_budget ? allowed - std::min(allowed, budget.heapUsage[hardware.heap])
                                     : device.total_memory.count / 5 * 4};
}

std::array<uint32_t, 4> read_pci_address(const Api& vk, VkPhysicalDevice handle) {
  VkPhysicalDevicePCIBusInfoPropertiesEXT bus{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &bus};
  vk.GetPhysicalDeviceProperties2(handle, &properties);
  return {bus.pciDomain, bus.pciBus, bus.pciDevice, bus.pciFunction};
}

Hardware examine(const Api& vk, VkPhysicalDevice handle, uint32_t index) {
  Hardware hardware{handle};
  vk.GetPhysicalDeviceProperties(handle, &hardware.properties);
  VulkanDevice& device = hardware.description;
  device = {.index = index,
            .name = hardware.properties.deviceName,
            .vendor = vendor_name(hardware.properties.vendorID),
            .kind = kind_of(hardware.properties.deviceType)};
  if (hardware.properties.apiVersion < VK_API_VERSION_1_1) {
    device.obstacle = "its driver has only Vulkan 1.0, and 1.1 is needed";
    return hardware;
  }
  const auto extensions = list_of<VkExtensionProperties>([&](uint32_t* count, auto* items) {
    vk.EnumerateDeviceExtensionProperties(handle, nullptr, count, items);
  });
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(extensions, [&](auto& one) { return name == one.extensionName; });
  };
  read_abilities(vk, has(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME), hardware);
  read_memory(vk, has(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME), hardware);
  if (has(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) hardware.pci_address = read_pci_address(vk, handle);
  const std::optional<uint32_t> family = computing_family(vk, handle);
  if (!family) device.obstacle = "it runs no compute shaders";
  hardware.queue_family = family.value_or(0);
  return hardware;
}

}  // namespace

Instance Instance::start() {
  // With its last instance a driver is unloaded, and Mesa's leak each time, which a standing worker
  // cannot afford.
  [[maybe_unused]] static const Instance* const keeps_drivers_loaded = new Instance;
  return {};
}

Instance::Instance() {
  const PFN_vkGetInstanceProcAddr find = open_loader();
  if (find(nullptr, "vkEnumerateInstanceVersion") == nullptr) {
    fail("the Vulkan loader has only version 1.0, and 1.1 is needed");
  }
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pApplicationName = "caravan",
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo wish{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  const VkResult result = create(&wish, nullptr, &handle_);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) fail("no Vulkan driver is installed");
  if (result != VK_SUCCESS) fail("no Vulkan driver starts (error {})", static_cast<int>(result));
#define CARAVAN_VULKAN_FIND(name) \
  api_.name = reinterpret_cast<PFN_vk##name>(find(handle_, "vk" #name));
  CARAVAN_VULKAN_FUNCTIONS(CARAVAN_VULKAN_FIND)
#undef CARAVAN_VULKAN_FIND
}

std::vector<Hardware> Instance::hardware() const {
  const auto handles = list_of<VkPhysicalDevice>([&](uint32_t* count, auto* items) {
    if (api_.EnumeratePhysicalDevices(handle_, count, items) < 0) *count = 0;
  });
  std::vector<Hardware> all;
  for (VkPhysicalDevice handle : handles) {
    Hardware one = examine(api_, handle, all.size());
    // Each driver that is installed for a card offers it, with all of its memory.
    if (one.pci_address && std::ranges::count(all, one.pci_address, &Hardware::pci_address) > 0)
      continue;
    all.push_back(std::move(one));
  }
  return all;
}

}  // namespace caravan::vulkan

namespace caravan {

VulkanDevices list_vulkan_devices() {
  VulkanDevices found;
  try {
    for (const vulkan::Hardware& one : vulkan::Instance::start().hardware()) {
      found.devices.push_back(one.description);
    }
    if (found.devices.empty()) found.absence = "the Vulkan drivers find no device";
  } catch (const Error& error) {
    found.absence = error.what();
  }
  return found;
}

}  // namespace caravan
