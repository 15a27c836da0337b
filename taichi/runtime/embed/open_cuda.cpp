#include "taichi/runtime/cuda/open.h"
#include "taichi/runtime/embed/open_gpu.h"

namespace taichi::runtime::embed {

void taichi_open_cuda(const Options& options, const Description& description, Opened& opened) {
  const cuda::Opened found = cuda::open(std::max(options.gpu - 1, 0), description.stack_bytes);
  open_gpu(found.driver, options, description, opened);
  if (found.capability >= cuda::kOldestCapability) opened.features.insert(kOldestCuda);
}

}  // namespace taichi::runtime::embed
