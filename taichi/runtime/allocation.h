// Zeroed memory for fields and ndarrays.
#pragma once

#include <cstddef>

#include "taichi/runtime/element.h"

namespace taichi::runtime {

class Allocation {
 public:
  // Vector loads may run this far past either end.
  static constexpr size_t kPadding = 64;

  // How much of it will be used: only `wholly` must fit the machine's memory.
  enum class Touch : uint8_t { wholly, in_order, sparsely };

  // Throws std::bad_alloc. Large blocks cost nothing until they are touched.
  explicit Allocation(size_t bytes, Touch touch = Touch::wholly);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  virtual ~Allocation();

  // Tells a launch where it is.
  virtual void bind(Word* slots, size_t byte_offset) { write_as(slots, data_ + byte_offset); }

  std::byte* data() const { return data_; }  // Aligned to a cache line.
  size_t size() const { return size_; }

  // Its fields were destroyed. Views may keep the memory, but no kernel may use it.
  void retire() { retired_ = true; }
  bool retired() const { return retired_; }

 private:
  void* block_ = nullptr;
  size_t mapped_bytes_ = 0;  // Zero if the block is from the heap.
  std::byte* data_ = nullptr;
  size_t size_;
  bool retired_ = false;
};

}  // namespace taichi::runtime
