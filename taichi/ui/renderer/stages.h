// The cameras and lights of a frame, in a uniform buffer: see `Stage` in shaders/draw.glsl.
#pragma once

#include <optional>
#include <span>

#include "taichi/ui/renderer/gpu.h"

namespace taichi::ui {

class Stages {
 public:
  explicit Stages(const Gpu& gpu);

  VkDescriptorSetLayout layout() const { return layout_.handle; }
  // Each is the bytes of one stage.
  void write(std::span<const std::string> stages);
  void bind(VkCommandBuffer commands, VkPipelineLayout layout, uint32_t stage) const;

 private:
  const Gpu& gpu_;
  Owned<VkDescriptorSetLayout> layout_{gpu_.connection, gpu_.DestroyDescriptorSetLayout};
  Owned<VkDescriptorPool> pool_{gpu_.connection, gpu_.DestroyDescriptorPool};
  VkDescriptorSet set_ = nullptr;
  std::optional<Buffer> buffer_;
};

}  // namespace taichi::ui
