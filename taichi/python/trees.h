#pragma once

#include "taichi/ir/tree.h"
#include "taichi/runtime/heap.h"

namespace taichi::python {

// A heap, with the layout that kernels are compiled against.
struct SparseHeap : runtime::Heap {
  SparseHeap(const runtime::HeapPlan& plan, ir::Tree layout)
      : Heap(plan), tree(std::move(layout)) {}

  ir::Tree tree;
};

}  // namespace taichi::python
