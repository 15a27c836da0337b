// What a library is exported for.
#pragma once

#include <cstdint>

namespace taichi::compiler {

// Those with a GPU have an x86-64 host.
enum class Platform : uint8_t { x64, arm64, vulkan, cuda };

inline const char* triple_of(Platform platform) {
  return platform == Platform::arm64 ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu";
}

}  // namespace taichi::compiler
