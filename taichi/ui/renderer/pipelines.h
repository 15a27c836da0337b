// The one render pass, and a pipeline for each way to draw in it.
#pragma once

#include <map>

#include "taichi/ui/renderer/gpu.h"

namespace taichi::ui {

inline constexpr VkFormat kColorFormat = VK_FORMAT_B8G8R8A8_UNORM;
inline constexpr VkFormat kDepthFormat = VK_FORMAT_D32_SFLOAT;
inline constexpr uint32_t kMaxConstantBytes = 128;
inline constexpr VkShaderStageFlags kShaderKinds =
    VK_SHADER_STAGE_VERTEX_BIT | VK_SHADER_STAGE_FRAGMENT_BIT | VK_SHADER_STAGE_COMPUTE_BIT;

enum class Style : uint8_t { mesh, wireframe, lines, balls, picture };

class Pipelines {
 public:
  Pipelines(const Gpu& gpu, VkDescriptorSetLayout stages);

  // It leaves both images ready to be copied.
  VkRenderPass pass() const { return pass_.handle; }
  VkPipelineLayout layout() const { return layout_.handle; }
  // Compiled on first use.
  VkPipeline get(Style style, bool has_depth);
  VkPipeline corner_lister();

 private:
  void compile(Style style, bool has_depth, VkPipeline& pipeline) const;

  const Gpu& gpu_;
  Owned<VkRenderPass> pass_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipeline> corner_lister_{gpu_.connection, gpu_.vk.DestroyPipeline};
  std::map<std::pair<Style, bool>, Owned<VkPipeline>> compiled_;
};

}  // namespace taichi::ui
