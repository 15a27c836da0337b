#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Leaves only what CUDA's warps have: ballots, matches and shuffles of 32 bits, each under a mask.
ir::Function expand_collectives(const ir::Function& task);

}  // namespace taichi::passes
