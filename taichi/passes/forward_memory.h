#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Removes the loads and stores of a task that others make needless.
ir::Function forward_memory(const ir::Function& task);

// The same for a whole kernel, but every load that is left stays a `load`.
ir::Function forward_accesses(const ir::Function& kernel);

}  // namespace taichi::passes
