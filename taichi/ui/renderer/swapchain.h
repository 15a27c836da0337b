// Puts finished pictures on a window's surface.
#pragma once

#include "taichi/ui/renderer/gpu.h"

namespace taichi::ui {

class Swapchain {
 public:
  // It owns the surface.
  Swapchain(Gpu& gpu, VkSurfaceKHR surface, bool vsync)
      : gpu_(gpu), surface_(surface), vsync_(vsync) {}
  Swapchain(const Swapchain&) = delete;
  Swapchain& operator=(const Swapchain&) = delete;
  ~Swapchain();

  // False if this device cannot reach the screen that the window is on.
  bool is_possible() const;
  void present(VkImage picture, VkExtent2D size);

 private:
  VkSurfaceCapabilitiesKHR capabilities() const;
  VkSurfaceFormatKHR choose_format() const;
  VkPresentModeKHR choose_mode() const;
  void open(VkExtent2D size);
  void close();
  void copy(VkCommandBuffer commands, VkImage picture, VkImage target) const;

  Gpu& gpu_;
  VkPhysicalDevice physical_ = gpu_.connection->physical_device;
  VkSurfaceKHR surface_;
  bool vsync_;
  VkSwapchainKHR handle_ = nullptr;
  std::vector<VkImage> images_;
  VkExtent2D picture_size_{};
  VkExtent2D size_{};
};

}  // namespace taichi::ui
