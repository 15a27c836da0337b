#pragma once

#include "taichi/compiler/program.h"
#include "taichi/ir/tree.h"

namespace taichi::python {

// A heap, with the layout that kernels are compiled against.
struct SparseHeap : runtime::Memory {
  void bind(runtime::Word* slots, size_t byte_offset, bool may_grow) override {
    heap->bind(slots, byte_offset, may_grow);
  }

  std::shared_ptr<compiler::Program> program;
  std::shared_ptr<runtime::Heap> heap;
  ir::Tree tree;
  runtime::HeapPlan plan;
};

}  // namespace taichi::python
