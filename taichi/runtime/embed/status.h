// How a call of an exported library ends.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace taichi::runtime::embed {

// As python/taichi/aot/header.py numbers them.
enum class Status : uint8_t {
  ok,
  bad_argument,
  kernel_fault,
  out_of_memory,
  device_error,
  file_error,
  system_error,
};

struct Failure : std::runtime_error {
  Failure(Status status, const std::string& message) : runtime_error(message), status(status) {}

  Status status;
};

}  // namespace taichi::runtime::embed
