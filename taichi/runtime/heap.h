// The memory of a sparse tree. Generated code hands out its blocks: see ir/tree.h.
#pragma once

#include <chrono>
#include <vector>

#include "taichi/runtime/allocation.h"

namespace taichi::runtime {

// The start of a heap's ledger. Sizes are in units of 64 bytes.
struct Ledger {
  static constexpr int64_t kUnit = 64;

  alignas(64) int32_t top;       // Nothing at or past it has been handed out.
  alignas(64) int32_t capacity;  // What the machine can back for now.
  int32_t reserved;              // What the address space allows.

  size_t used_bytes() const { return size_t{kUnit} * std::min(top, reserved); }
};

struct HeapPlan {
  // A list in the ledger. It has at most `total` entries, and `per_unit` for each unit of the heap.
  struct List {
    int place_word;  // The ledger's words that get its place and its room.
    int room_word;
    int64_t entry_bytes;
    double total;
    double per_unit;
  };

  int64_t zero_bytes;  // The block of zeros comes first. Reads may stray this far past either end.
  int64_t root_bytes;  // Then comes the container of the top node.
  int64_t most_bytes;
  int ledger_words;
  std::vector<List> lists;
};

// It reserves addresses for all that it may need, so it never moves, and costs what is touched.
class Heap : public Allocation {
 public:
  // Throws std::bad_alloc.
  explicit Heap(const HeapPlan& plan);

  // Fills two slots: for the blocks and for the ledger.
  void bind(Word* slots, size_t byte_offset) override;

  // Deactivates every cell.
  void clear();

  const Ledger& ledger() const { return *reinterpret_cast<const Ledger*>(data()); }

 private:
  Heap(const HeapPlan& plan, int64_t reserved_bytes);
  void start_ledger();

  HeapPlan plan_;
  int64_t reserved_bytes_;
  std::byte* blocks_;
  std::chrono::steady_clock::time_point reviewed_;
};

}  // namespace taichi::runtime
