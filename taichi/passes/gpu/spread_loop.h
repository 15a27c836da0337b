#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Who takes one atomic to hand in a share of a reduction.
enum class Gathering : uint8_t { thread, subgroup, block };

// Makes a parallel task the code of one GPU thread. `frame_slot` has the address of the frame.
void spread_loop(Task& task, int frame_slot, Gathering gathering);

}  // namespace taichi::passes
