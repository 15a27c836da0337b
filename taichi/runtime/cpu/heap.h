#pragma once

#include <chrono>
#include <functional>
#include <span>

#include "taichi/runtime/allocation.h"
#include "taichi/runtime/heap.h"

namespace taichi::runtime::cpu {

// It reserves addresses for all that it may need, so it never moves, and costs what is touched.
class Heap : public runtime::Heap {
 public:
  using Zeroer = std::function<void(std::span<std::byte>)>;

  // Throws std::bad_alloc.
  Heap(const HeapPlan& plan, Zeroer zero);

  void bind(Word* slots, size_t byte_offset, bool may_grow) override;
  void clear() override;
  std::vector<int32_t> read_header() override;

 private:
  HeapHeader& header() const { return *reinterpret_cast<HeapHeader*>(memory_.data()); }
  void start_header();

  HeapPlan plan_;
  Zeroer zero_;
  int64_t reserved_bytes_;
  Allocation memory_;  // The header, a margin, the blocks and a margin.
  std::chrono::steady_clock::time_point reviewed_;
};

}  // namespace taichi::runtime::cpu
