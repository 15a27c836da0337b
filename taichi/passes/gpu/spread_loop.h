#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Makes a parallel task the code of one GPU thread. `frame_slot` has the address of the frame.
void spread_loop(Task& task, int frame_slot, bool has_subgroup_sums);

}  // namespace taichi::passes
