#pragma once

#include "taichi/ir/tree.h"
#include "taichi/runtime/heap.h"

namespace taichi::compiler {

// Takes a tree whose containers are laid out. Puts its top node behind the block of zeros, fills in
// `most_bytes`, and tells the runtime what to reserve.
runtime::HeapPlan plan_heap(ir::Tree& tree, int64_t root_bytes);

}  // namespace taichi::compiler
