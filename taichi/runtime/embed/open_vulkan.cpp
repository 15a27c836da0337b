#include "taichi/runtime/embed/open_gpu.h"
#include "taichi/runtime/vulkan/open.h"

namespace taichi::runtime::embed {

void taichi_open_vulkan(const Options& options, const Description& description, Opened& opened) {
  const vulkan::Opened found =
      vulkan::open(options.gpu > 0 ? std::optional(options.gpu - 1) : std::nullopt, false);
  open_gpu(found.driver, options, description, opened);
  opened.features = found.features;
  if (found.max_block_size >= kLargeBlockSize && found.max_block_bytes >= kLargeBlockBytes)
    opened.features.insert(kLargeBlocks);
}

}  // namespace taichi::runtime::embed
