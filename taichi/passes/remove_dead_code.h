#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Drops, in place, every op, result and carried value that no effect depends on.
void remove_dead_code(ir::Function& function);

}  // namespace taichi::passes
