#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Makes a parallel task run the part of its loop that the caller names.
void chunk_loop(Task& task);

}  // namespace taichi::passes
