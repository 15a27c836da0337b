// A Vulkan layer that makes any device look like another, fail on demand, and count its calls.
// vulkan_layer.py builds it, and reaches `state` through ctypes.
#include <stddef.h>
#include <string.h>
#include <vulkan/vk_layer.h>

struct {
  char hidden[1024];     // The names of features, each with a space on either side.
  int64_t is_discrete;   // It then also has the least limits that Vulkan allows.
  int64_t loses_device;  // At the next wait.
  int64_t spare_bytes;   // Allocations fail once they have taken this many.
  int64_t allocations;   // Those not yet freed.
  int64_t barriers;
  int64_t most_allocations;  // These two replace the limits, unless they are zero.
  int64_t largest_buffer;
  int64_t refuses_work;
  int64_t idle_waits;
  int64_t vendor;
  int64_t instances;  // All that were ever made.
} state;

static PFN_vkGetInstanceProcAddr next_of_instance;
static PFN_vkGetDeviceProcAddr next_of_device;
static VkInstance instance;
static int is_lost;

#define OF_INSTANCE(X)           \
  X(GetPhysicalDeviceFeatures2)  \
  X(GetPhysicalDeviceProperties) \
  X(GetPhysicalDeviceProperties2)
#define OF_DEVICE(X) \
  X(WaitForFences)   \
  X(DeviceWaitIdle) X(QueueSubmit) X(AllocateMemory) X(FreeMemory) X(CmdPipelineBarrier)
#define DECLARE(name) static PFN_vk##name next_##name;
OF_INSTANCE(DECLARE)
OF_DEVICE(DECLARE)

static void* in_chain(const void* chain, VkStructureType type) {
  const VkBaseInStructure* link = chain;
  while (link != NULL && link->sType != type) link = link->pNext;
  return (void*)link;
}

#define HIDE(owner, name) \
  if ((owner) != NULL && strstr(state.hidden, " " #name " ") != NULL) (owner)->name = 0

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2* all) {
  next_GetPhysicalDeviceFeatures2(physical, all);
  VkPhysicalDeviceFeatures* v10 = &all->features;
  VkPhysicalDeviceVulkan11Features* v11 =
      in_chain(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
  VkPhysicalDeviceVulkan12Features* v12 =
      in_chain(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT* atomics =
      in_chain(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT);
  HIDE(v10, shaderFloat64);
  HIDE(v10, shaderInt64);
  HIDE(v10, shaderInt16);
  HIDE(v11, storageBuffer16BitAccess);
  HIDE(v12, storageBuffer8BitAccess);
  HIDE(v12, shaderFloat16);
  HIDE(v12, shaderInt8);
  HIDE(v12, shaderBufferInt64Atomics);
  HIDE(v12, shaderSharedInt64Atomics);
  HIDE(v12, shaderSubgroupExtendedTypes);
  HIDE(v12, bufferDeviceAddress);
  HIDE(atomics, shaderBufferFloat32AtomicAdd);
}

static void disguise(VkPhysicalDeviceProperties* properties) {
  if (state.most_allocations) properties->limits.maxMemoryAllocationCount = state.most_allocations;
  if (state.vendor) properties->vendorID = state.vendor;
  if (!state.is_discrete) return;
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  properties->limits.maxPushConstantsSize = 128;
  properties->limits.maxComputeWorkGroupCount[0] = 65535;
  properties->limits.maxComputeWorkGroupInvocations = 128;
  properties->limits.maxComputeSharedMemorySize = 16384;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical,
                                        VkPhysicalDeviceProperties* properties) {
  next_GetPhysicalDeviceProperties(physical, properties);
  disguise(properties);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice physical,
                                         VkPhysicalDeviceProperties2* all) {
  next_GetPhysicalDeviceProperties2(physical, all);
  disguise(&all->properties);
  VkPhysicalDeviceMaintenance4Properties* buffers =
      in_chain(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES);
  if (buffers != NULL && state.largest_buffer) buffers->maxBufferSize = state.largest_buffer;
}

static VkQueue queue_in_use;
static PFN_vkQueueWaitIdle next_QueueWaitIdle;

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos,
                            VkFence fence) {
  queue_in_use = queue;
  if (state.refuses_work) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return is_lost ? VK_ERROR_DEVICE_LOST : next_QueueSubmit(queue, count, infos, fence);
}

static VkResult DeviceWaitIdle(VkDevice device) {
  ++state.idle_waits;
  return next_DeviceWaitIdle(device);
}

static VkResult WaitForFences(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all,
                              uint64_t timeout) {
  if (!state.loses_device) return next_WaitForFences(device, count, fences, all, timeout);
  next_QueueWaitIdle(queue_in_use);  // A lost device touches no more memory.
  is_lost = 1;
  return VK_ERROR_DEVICE_LOST;
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                               const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  memset(memory, 0x5a, sizeof *memory);  // A failure may leave anything there.
  if ((int64_t)info->allocationSize > state.spare_bytes) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  state.spare_bytes -= (int64_t)info->allocationSize;
  const VkResult result = next_AllocateMemory(device, info, allocator, memory);
  state.allocations += result == VK_SUCCESS;
  return result;
}

static void FreeMemory(VkDevice device, VkDeviceMemory memory,
                       const VkAllocationCallbacks* allocator) {
  state.allocations -= memory != VK_NULL_HANDLE;
  next_FreeMemory(device, memory, allocator);
}

static void CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags before,
                               VkPipelineStageFlags after, VkDependencyFlags flags, uint32_t count,
                               const VkMemoryBarrier* memory, uint32_t buffer_count,
                               const VkBufferMemoryBarrier* buffers, uint32_t image_count,
                               const VkImageMemoryBarrier* images) {
  state.barriers += (after & VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT) != 0;
  next_CmdPipelineBarrier(commands, before, after, flags, count, memory, buffer_count, buffers,
                          image_count, images);
}

// The loader's protocol. Its two kinds of link begin alike.

static void* loader_link(const void* chain, VkStructureType type) {
  VkLayerInstanceCreateInfo* link = in_chain(chain, type);
  return link->function == VK_LAYER_LINK_INFO ? link : loader_link(link->pNext, type);
}

static VkResult CreateInstance(const VkInstanceCreateInfo* info,
                               const VkAllocationCallbacks* allocator, VkInstance* made) {
  VkLayerInstanceCreateInfo* link =
      loader_link(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
  next_of_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
  link->u.pLayerInfo = link->u.pLayerInfo->pNext;
  const VkResult result =
      ((PFN_vkCreateInstance)next_of_instance(NULL, "vkCreateInstance"))(info, allocator, made);
  if (result != VK_SUCCESS) return result;
  instance = *made;
  ++state.instances;
#define FIND(name) next_##name = (PFN_vk##name)next_of_instance(instance, "vk" #name);
  OF_INSTANCE(FIND)
#undef FIND
  return result;
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                             const VkAllocationCallbacks* allocator, VkDevice* made) {
  VkLayerDeviceCreateInfo* link = loader_link(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  const PFN_vkCreateDevice create =
      (PFN_vkCreateDevice)link->u.pLayerInfo->pfnNextGetInstanceProcAddr(instance,
                                                                         "vkCreateDevice");
  next_of_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
  link->u.pLayerInfo = link->u.pLayerInfo->pNext;
  const VkResult result = create(physical, info, allocator, made);
  if (result != VK_SUCCESS) return result;
  is_lost = state.loses_device = state.refuses_work = 0;
#define FIND(name) next_##name = (PFN_vk##name)next_of_device(*made, "vk" #name);
  OF_DEVICE(FIND)
  FIND(QueueWaitIdle)
  return result;
}

#define OFFER(name) \
  if (strcmp(wanted, "vk" #name) == 0) return (PFN_vkVoidFunction)(name);

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* wanted) {
  OFFER(GetDeviceProcAddr)
  OF_DEVICE(OFFER)
  return next_of_device(device, wanted);
}

PFN_vkVoidFunction GetInstanceProcAddr(VkInstance of, const char* wanted) {
  OFFER(GetInstanceProcAddr)
  OFFER(GetDeviceProcAddr)
  OFFER(CreateInstance)
  OFFER(CreateDevice)
  OF_INSTANCE(OFFER)
  return next_of_instance != NULL ? next_of_instance(of, wanted) : NULL;
}
