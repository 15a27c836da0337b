// What opening any GPU takes, once there is a driver.
#pragma once

#include "taichi/runtime/embed/open.h"
#include "taichi/runtime/gpu/device.h"

namespace taichi::runtime::embed {

inline void open_gpu(const std::shared_ptr<gpu::Driver>& driver, const Options& options,
                     const Description& description, Opened& opened) {
  opened.device = std::make_unique<gpu::Device>(
      driver, gpu::Device::Settings{options.seed, description.stops_at_faults != 0,
                                    description.spare_heap_bytes});
  opened.name = opened.device->name();
  opened.load = [driver](const std::string& binary) {
    std::string saved;
    return driver->load(binary, saved);
  };
}

}  // namespace taichi::runtime::embed
