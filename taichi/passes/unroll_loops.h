#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Unrolls short loops of known length, and the short last axis of a parallel loop.
ir::Function unroll_loops(const ir::Function& kernel);

}  // namespace taichi::passes
