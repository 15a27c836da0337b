#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Reorders vector arithmetic, in place, so that a few chains of dependent ops advance in turns.
void braid_chains(ir::Function& function);

}  // namespace taichi::passes
