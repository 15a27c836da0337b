#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Finds whether iterations may share a vector, and whether they rely on running in order.
void limit_lanes(Task& task);

}  // namespace taichi::passes
