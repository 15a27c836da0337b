#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Removes the loads and stores of a task that others make needless.
ir::Function forward_memory(const ir::Function& task);

}  // namespace taichi::passes
