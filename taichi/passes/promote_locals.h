#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Turns local variables into SSA values, carried through branches and loops.
ir::Function promote_locals(const ir::Function& kernel);

}  // namespace taichi::passes
