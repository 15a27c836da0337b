// A logical device, with every feature that kernels can use switched on.
#pragma once

#include <atomic>
#include <mutex>

#include "taichi/runtime/device.h"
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
  VkDeviceSize largest_buffer = 0;
  std::atomic<uint32_t> allocations = 0;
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
  ~Owned() {
    if (!connection_->vk.is_forked()) destroy_(connection_->device, handle, nullptr);
  }

  template <class Create, class Info>
  VkResult create(Create call, const Info& info) {
    if (connection_->vk.is_forked()) throw DeviceError(kForked);
    const VkResult result = call(connection_->device, &info, nullptr, &handle);
    if (result < 0) handle = nullptr;  // A call that fails leaves its output undefined.
    return result;
  }

  Handle handle = nullptr;

 private:
  std::shared_ptr<Connection> connection_;
  Destroy destroy_;
};

// A device allows only so many of these at once, and need not notice one more.
class Allocation {
 public:
  explicit Allocation(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  VkResult create(const VkMemoryRequirements& needs, bool for_host);

  VkDeviceMemory handle = nullptr;

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace taichi::runtime::vulkan
