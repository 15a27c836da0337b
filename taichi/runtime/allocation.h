// Zeroed memory of the host's.
#pragma once

#include <cstddef>

#include "taichi/runtime/memory.h"

namespace taichi::runtime {

inline constexpr int64_t kHugePage = 2 << 20;

class Allocation : public Memory {
 public:
  // Vector loads may run this far past either end.
  static constexpr size_t kPadding = 256;

  // How much of it will be used: only `wholly` must fit the machine's memory.
  enum class Touch : uint8_t { wholly, in_order, sparsely };

  // Throws std::bad_alloc. Large blocks cost nothing until they are touched.
  explicit Allocation(size_t bytes, Touch touch = Touch::wholly);
  ~Allocation() override;

  bool is_host() const override { return true; }

 private:
  void* block_ = nullptr;
  size_t mapped_bytes_ = 0;  // Zero if the block is from the heap.
};

}  // namespace taichi::runtime
