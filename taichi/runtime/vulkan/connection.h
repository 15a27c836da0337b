// A logical device, with every feature that kernels can use switched on.
#pragma once

#include <mutex>

#include "taichi/runtime/vulkan/api.h"
#include "taichi/runtime/vulkan/open.h"

namespace taichi::runtime::vulkan {

// Buffers and pipelines share it, so it is the last to go.
class Connection {
 public:
  Connection(std::optional<int> number, bool only_hardware);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Throws gpu::OutOfMemory if there is none.
  uint32_t memory_type(const VkMemoryRequirements& needs, bool for_host) const;

  Api vk;
  VkPhysicalDevice physical_device = nullptr;
  VkDevice device = nullptr;
  VkQueue queue = nullptr;
  std::mutex queue_mutex;  // Windows submit to it too.
  bool draws = false;
  bool has_swapchains = false;
  uint32_t family = 0;
  uint32_t timestamp_bits = 0;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  VkDeviceSize largest_allocation = 0;
  std::set<std::string> features;

 private:
  void note_properties(VkPhysicalDevice physical);
  void create_device(VkPhysicalDevice physical);
};

// A handle of the device, with the function that destroys it.
template <class Handle>
class Owned {
 public:
  using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned(std::shared_ptr<Connection> connection, Destroy destroy)
      : connection_(std::move(connection)), destroy_(destroy) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { destroy_(connection_->device, handle, nullptr); }

  Handle handle = nullptr;

 private:
  std::shared_ptr<Connection> connection_;
  Destroy destroy_;
};

}  // namespace taichi::runtime::vulkan
