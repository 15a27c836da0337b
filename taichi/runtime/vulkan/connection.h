// A logical device, with every feature that kernels can use switched on.
#pragma once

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
  VkDevice device = nullptr;
  VkQueue queue = nullptr;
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

}  // namespace taichi::runtime::vulkan
