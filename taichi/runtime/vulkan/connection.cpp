#include "taichi/runtime/vulkan/connection.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "taichi/runtime/device.h"

namespace taichi::runtime::vulkan {
namespace {

// A chain, so it cannot be copied.
struct Features {
  explicit Features(bool with_float_atomics) {
    all.pNext = &v11;
    v11.pNext = &v12;
    v12.pNext = with_float_atomics ? &atomics : nullptr;
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;
  ~Features() = default;

  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
};

// Empty if the device will do.
std::string what_it_lacks(const Api& vk, VkPhysicalDevice physical,
                          const VkPhysicalDeviceProperties& properties) {
  if (properties.apiVersion < VK_API_VERSION_1_2) return "lacks Vulkan 1.2";
  Features offered(false);
  vk.GetPhysicalDeviceFeatures2(physical, &offered.all);
  if (offered.v12.bufferDeviceAddress == 0) return "lacks the feature bufferDeviceAddress";
  return offered.all.features.shaderInt64 == 0 ? "lacks the feature shaderInt64" : "";
}

VkPhysicalDevice choose(const Api& vk, std::optional<int> number, bool only_hardware) {
  const auto devices = enumerate<VkPhysicalDevice>([&](uint32_t* count, VkPhysicalDevice* items) {
    check(vk.EnumeratePhysicalDevices(vk.instance, count, items), "list its devices");
  });
  if (number && (*number < 0 || *number >= std::ssize(devices))) {
    throw DeviceError("TI_VISIBLE_DEVICE is " + std::to_string(*number) + ", but Vulkan has " +
                      std::to_string(devices.size()) + " devices, numbered from 0.");
  }
  std::string reasons;
  for (const auto type :
       {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
        VK_PHYSICAL_DEVICE_TYPE_CPU}) {
    for (int k = 0; k < std::ssize(devices); ++k) {
      VkPhysicalDeviceProperties properties;
      vk.GetPhysicalDeviceProperties(devices[k], &properties);
      if (properties.deviceType != type || number.value_or(k) != k) continue;
      const bool is_emulated = only_hardware && type == VK_PHYSICAL_DEVICE_TYPE_CPU;
      const std::string lack =
          is_emulated ? "only emulates a GPU" : what_it_lacks(vk, devices[k], properties);
      if (lack.empty()) return devices[k];
      reasons.append(" ").append(properties.deviceName).append(" ").append(lack).append(".");
    }
  }
  throw DeviceError("Vulkan has no device that will do." + reasons);
}

// The specification orders types so that the first that fits is the plainest and quickest.
std::optional<uint32_t> memory_type(const VkPhysicalDeviceMemoryProperties& memory,
                                    const VkMemoryRequirements& needs, bool for_host) {
  constexpr VkFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const VkFlags required = for_host ? kMappable : VkFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  for (const VkFlags wanted :
       {for_host ? required | VK_MEMORY_PROPERTY_HOST_CACHED_BIT : required, required}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      const auto& [flags, heap] = memory.memoryTypes[type];
      const bool fits = needs.size <= memory.memoryHeaps[heap].size;
      if ((needs.memoryTypeBits >> type & 1) != 0 && (flags & wanted) == wanted && fits)
        return type;
    }
  }
  return std::nullopt;
}

bool offers(const Api& vk, VkPhysicalDevice physical, std::string_view extension) {
  const auto all =
      enumerate<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
        check(vk.EnumerateDeviceExtensionProperties(physical, nullptr, count, items),
              "list its extensions");
      });
  return std::ranges::any_of(all,
                             [&](const auto& each) { return each.extensionName == extension; });
}

}  // namespace

Connection::Connection(std::optional<int> number, bool only_hardware) {
  physical_device = choose(vk, number, only_hardware);
  note_properties(physical_device);
  // After about eleven instances, NVIDIA's driver numbers the lanes of a subgroup wrongly:
  // https://github.com/Genesis-Embodied-AI/quadrants/pull/465
  constexpr uint32_t kNvidia = 0x10de;
  if (properties.vendorID == kNvidia) vk.keep_instance();
  create_device(physical_device);
}

Connection::~Connection() { vk.DestroyDevice(device, nullptr); }

void Connection::note_properties(VkPhysicalDevice physical) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                         &v12};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  VkPhysicalDeviceMaintenance4Properties buffers{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
      .maxBufferSize = VK_WHOLE_SIZE};
  if (offers(vk, physical, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) v12.pNext = &buffers;
  vk.GetPhysicalDeviceProperties2(physical, &all);
  vk.GetPhysicalDeviceMemoryProperties(physical, &memory);
  properties = all.properties;
  // In whole pages, as sizes are rounded up on their way here.
  largest_buffer = std::min(v11.maxMemoryAllocationSize, buffers.maxBufferSize) / 4096 * 4096;

  const auto note = [&](const char* name, VkFlags has) {
    if (has != 0) features.insert(name);
  };
  note("shaderSignedZeroInfNanPreserveFloat16", v12.shaderSignedZeroInfNanPreserveFloat16);
  note("shaderSignedZeroInfNanPreserveFloat32", v12.shaderSignedZeroInfNanPreserveFloat32);
  note("shaderSignedZeroInfNanPreserveFloat64", v12.shaderSignedZeroInfNanPreserveFloat64);
  // Widths whose rounding cannot be set apart are taken together or not at all.
  VkBool32 even16 = v12.shaderRoundingModeRTEFloat16;
  VkBool32 even32 = v12.shaderRoundingModeRTEFloat32;
  VkBool32 even64 = v12.shaderRoundingModeRTEFloat64;
  if (v12.roundingModeIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL)
    even16 = even64 = even16 & even64;
  if (v12.roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE)
    even16 = even32 = even64 = even32 & even64;
  note("shaderRoundingModeRTEFloat16", even16);
  note("shaderRoundingModeRTEFloat32", even32);
  note("shaderRoundingModeRTEFloat64", even64);
  // Mesa 22.3 has these faults, and 26.2 does not.
  const VkFlags is_old_lavapipe{v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE &&
                                VK_API_VERSION_MAJOR(properties.driverVersion) < 26};
  note("loop limit", is_old_lavapipe);
  note("fences wait", is_old_lavapipe);
  const VkFlags operations = v11.subgroupSupportedOperations;
  note("subgroup arithmetic", operations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT);
  note("subgroup ballot", operations & VK_SUBGROUP_FEATURE_BALLOT_BIT);
  note("subgroup shuffle", operations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT);
  note("subgroup relative shuffle", operations & VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT);

  const auto families =
      enumerate<VkQueueFamilyProperties>([&](uint32_t* count, VkQueueFamilyProperties* items) {
        vk.GetPhysicalDeviceQueueFamilyProperties(physical, count, items);
      });
  const auto first_with = [&](VkQueueFlags flags) {
    return std::ranges::find_if(
        families, [&](const auto& each) { return (each.queueFlags & flags) == flags; });
  };
  auto computes = first_with(VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT);
  draws = computes != families.end();
  if (!draws) computes = first_with(VK_QUEUE_COMPUTE_BIT);
  if (computes == families.end()) throw DeviceError("The Vulkan device has no compute queue.");
  family = computes - families.begin();
  timestamp_bits = computes->timestampValidBits;
}

void Connection::create_device(VkPhysicalDevice physical) {
  std::vector<const char*> enabled_extensions;
  const auto enable = [&](const char* name) {
    const bool is_offered = offers(vk, physical, name);
    if (is_offered) enabled_extensions.push_back(name);
    return is_offered;
  };
  const bool has_extension = enable(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME);
  has_swapchains = draws && vk.has_surfaces && enable(VK_KHR_SWAPCHAIN_EXTENSION_NAME);

  Features offered(has_extension);
  Features wanted(has_extension);
  vk.GetPhysicalDeviceFeatures2(physical, &offered.all);
  const auto take = [&](const char* name, VkBool32 has, VkBool32& enabled) {
    enabled = has;
    if (has != 0) features.insert(name);
  };
#define TAICHI_TAKE(part, name) take(#name, offered.part.name, wanted.part.name)
  TAICHI_TAKE(all.features, fullDrawIndexUint32);
  TAICHI_TAKE(all.features, shaderFloat64);
  TAICHI_TAKE(all.features, shaderInt64);
  TAICHI_TAKE(all.features, shaderInt16);
  TAICHI_TAKE(v11, storageBuffer16BitAccess);
  TAICHI_TAKE(v12, storageBuffer8BitAccess);
  TAICHI_TAKE(v12, shaderFloat16);
  TAICHI_TAKE(v12, shaderInt8);
  TAICHI_TAKE(v12, shaderBufferInt64Atomics);
  TAICHI_TAKE(v12, shaderSharedInt64Atomics);
  TAICHI_TAKE(v12, shaderSubgroupExtendedTypes);
  TAICHI_TAKE(v12, bufferDeviceAddress);
  TAICHI_TAKE(atomics, shaderBufferFloat32Atomics);
  TAICHI_TAKE(atomics, shaderBufferFloat32AtomicAdd);
  TAICHI_TAKE(atomics, shaderBufferFloat64AtomicAdd);
#undef TAICHI_TAKE

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &wanted.all,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue_info,
      .enabledExtensionCount = static_cast<uint32_t>(enabled_extensions.size()),
      .ppEnabledExtensionNames = enabled_extensions.data()};
  check(vk.CreateDevice(physical, &info, nullptr, &device), "open the device");
  vk.load_device_functions(device);
  vk.GetDeviceQueue(device, family, 0, &queue);
}

VkResult Allocation::create(const VkMemoryRequirements& needs, bool for_host) {
  Connection& c = *connection_;
  const std::optional<uint32_t> type = memory_type(c.memory, needs, for_host);
  if (!type) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                     *type};
  const VkResult result = c.allocations++ < c.properties.limits.maxMemoryAllocationCount
                              ? c.vk.AllocateMemory(c.device, &request, nullptr, &handle)
                              : VK_ERROR_OUT_OF_DEVICE_MEMORY;
  if (result < 0) {
    handle = nullptr;
    --c.allocations;
  }
  return result;
}

Allocation::~Allocation() {
  if (handle == nullptr || connection_->vk.is_forked()) return;
  connection_->vk.FreeMemory(connection_->device, handle, nullptr);
  --connection_->allocations;
}

}  // namespace taichi::runtime::vulkan
