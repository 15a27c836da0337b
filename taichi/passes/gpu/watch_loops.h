#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// For a driver that gives each thread a budget of loop trips, and silently lets every loop run once
// when that is spent. Ends a task that has loops with one of two trips, and reports if it made one.
ir::Function watch_loops(const ir::Function& task, int site);

}  // namespace taichi::passes
