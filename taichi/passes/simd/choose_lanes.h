#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Picks the width of a parallel loop, given that of the registers.
void choose_lanes(Task& task, int register_bits);

}  // namespace taichi::passes
