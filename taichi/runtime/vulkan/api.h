// The Vulkan loader, opened at run time so that the package imports on a machine without one.
#pragma once

#define VK_NO_PROTOTYPES
#include <unistd.h>
#include <vulkan/vulkan.h>

#include <vector>

namespace taichi::runtime::vulkan {

// clang-format off
#define TAICHI_VULKAN_INSTANCE_FUNCTIONS(X)                                                        \
  X(DestroyInstance) X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties)             \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2)     \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceQueueFamilyProperties)                   \
  X(CreateDevice) X(GetDeviceProcAddr)

#define TAICHI_VULKAN_DEVICE_FUNCTIONS(X)                                                          \
  X(DestroyDevice) X(GetDeviceQueue) X(DeviceWaitIdle) X(QueueSubmit)                              \
  X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(GetBufferDeviceAddress)        \
  X(AllocateMemory) X(FreeMemory) X(BindBufferMemory) X(MapMemory)                                 \
  X(CreateShaderModule) X(DestroyShaderModule) X(CreateComputePipelines) X(DestroyPipeline)        \
  X(CreatePipelineLayout) X(DestroyPipelineLayout)                                                 \
  X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData)                           \
  X(CreateCommandPool) X(DestroyCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers)         \
  X(BeginCommandBuffer) X(EndCommandBuffer)                                                        \
  X(CreateFence) X(DestroyFence) X(ResetFences) X(WaitForFences)                                   \
  X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults)                                    \
  X(CmdBindPipeline) X(CmdPushConstants) X(CmdDispatch) X(CmdPipelineBarrier)                      \
  X(CmdCopyBuffer) X(CmdFillBuffer) X(CmdResetQueryPool) X(CmdWriteTimestamp)                    \
  X(CmdExecuteCommands)
// clang-format on

// An instance, and the functions of it and of one device.
class Api {
 public:
  Api();  // Throws DeviceError.
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  ~Api();

  void load_device_functions(VkDevice device);
  // Every later Api of the process shares this one's instance.
  void keep_instance() const;
  // A child shares its parent's handles with the kernel's driver, and must not free them.
  bool is_forked() const { return getpid() != process; }

  pid_t process = getpid();
  VkInstance instance = nullptr;
  PFN_vkGetInstanceProcAddr find = nullptr;
  bool has_surfaces = false;  // The extensions that windows need.

  // NOLINTBEGIN(readability-identifier-naming): Vulkan's names
#define TAICHI_DECLARE(name) PFN_vk##name name = nullptr;
  TAICHI_VULKAN_INSTANCE_FUNCTIONS(TAICHI_DECLARE)
  TAICHI_VULKAN_DEVICE_FUNCTIONS(TAICHI_DECLARE)
#undef TAICHI_DECLARE
  // NOLINTEND(readability-identifier-naming)
};

// Throws a DeviceError that says what failed, and why.
void check(VkResult result, const char* doing);

// Vulkan gives a list in two calls: one for its length and one for its items.
template <class Item, class Call>
std::vector<Item> enumerate(const Call& call) {
  uint32_t count = 0;
  call(&count, nullptr);
  std::vector<Item> items(count);
  call(&count, items.data());
  items.resize(count);
  return items;
}

}  // namespace taichi::runtime::vulkan
