// Zeroed memory for fields and ndarrays.
#pragma once

#include <cstddef>

namespace taichi::runtime {

class Allocation {
 public:
  // Vector loads may run this far past either end.
  static constexpr size_t kPadding = 64;

  // Throws std::bad_alloc. Large blocks cost nothing until they are touched.
  explicit Allocation(size_t bytes);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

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
