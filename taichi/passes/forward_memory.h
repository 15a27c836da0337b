#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Removes the loads and stores that others make needless. If it `makes_reads`, a load of memory
// that the function never writes becomes a pure `read`.
ir::Function forward_memory(const ir::Function& function, bool makes_reads);

}  // namespace taichi::passes
