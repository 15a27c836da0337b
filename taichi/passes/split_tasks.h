#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Cuts a kernel at its parallel loops, and after serial ones that deactivate.
Tasks split_tasks(const ir::Function& kernel, int slots);

}  // namespace taichi::passes
