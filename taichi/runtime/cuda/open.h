// Opens a CUDA device.
#pragma once

#include "taichi/runtime/gpu/driver.h"

namespace taichi::runtime::cuda {

inline constexpr int kOldestCapability = 70;

struct Opened {
  std::shared_ptr<gpu::Driver> driver;
  int capability;  // Such as 90.
  int max_block_size;
  int64_t max_block_bytes;
};

// Kernels that recurse get `stack_bytes` for each thread. Throws DeviceError, with the reason.
Opened open(int number, int64_t stack_bytes);

}  // namespace taichi::runtime::cuda
