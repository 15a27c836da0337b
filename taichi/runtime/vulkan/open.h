// Opens a Vulkan device. This header needs none of Vulkan's.
#pragma once

#include <optional>
#include <set>

#include "taichi/runtime/gpu/driver.h"

namespace taichi::runtime::vulkan {

class Connection;

struct Opened {
  std::shared_ptr<gpu::Driver> driver;
  std::shared_ptr<Connection> connection;
  std::set<std::string> features;  // The optional ones that it has, by Vulkan's names.
  int pushed_words;
  int max_block_size;
  int64_t max_block_bytes;
};

// The device with that number, or else the best. Throws DeviceError, with the reason.
Opened open(std::optional<int> number, bool only_hardware);

}  // namespace taichi::runtime::vulkan
