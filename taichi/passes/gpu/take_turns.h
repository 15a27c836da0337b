#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Lets the threads of a subgroup activate cells one after another. They mostly want the same cell,
// and would otherwise each take a block for it.
ir::Function take_turns(const ir::Function& task, bool has_warps);

}  // namespace taichi::passes
