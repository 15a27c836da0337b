#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Makes a loop that walks through many places at once ask for their next lines ahead of time.
void prefetch_streams(Task& task);

}  // namespace taichi::passes
