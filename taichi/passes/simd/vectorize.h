#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// The vector accesses that a processor does more slowly than a scalar one for each lane.
struct SlowAccesses {
  bool gathers = false;
  bool masked_stores = false;
};

// Turns the row of a chunked loop into a serial loop over vectors of `task.lanes` iterations.
void vectorize(Task& task, SlowAccesses slow);

}  // namespace taichi::passes
