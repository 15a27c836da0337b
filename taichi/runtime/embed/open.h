// Opens the device of an exported library. Each back end has a file, and a library links just one.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "taichi/runtime/device.h"
#include "taichi/runtime/embed/description.h"

namespace taichi::runtime::embed {

// The `options` struct of the header.
struct Options {
  int32_t threads;
  int32_t simd;
  int32_t gpu;
  uint64_t seed;
  void (*print)(void* user, const char* text, size_t length);
  void* user;
};

struct Opened {
  std::unique_ptr<Device> device;
  std::string name;
  std::set<std::string> features;
  std::function<std::shared_ptr<gpu::Code>(const std::string& binary)> load;  // Only a GPU's.
};

// The limits that exported kernels count on, where their threads work together.
inline constexpr int kLargeBlockSize = 1024;
inline constexpr int64_t kLargeBlockBytes = 32 << 10;
inline constexpr const char* kLargeBlocks = "workgroups of 1024 threads and 32 KiB";
inline constexpr const char* kOldestCuda = "compute capability 7.0";

using Opener = void(const Options& options, const Description& description, Opened& opened);

extern "C" {
Opener taichi_open_cpu, taichi_open_vulkan, taichi_open_cuda;
}

}  // namespace taichi::runtime::embed
