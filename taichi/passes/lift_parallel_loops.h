#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Moves parallel loops out of the `if`s that skip them after a `return`, up to the kernel's top
// level.
ir::Function lift_parallel_loops(const ir::Function& kernel);

}  // namespace taichi::passes
