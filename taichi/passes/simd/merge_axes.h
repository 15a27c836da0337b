#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Makes one axis of the last axes of a loop, if its body cannot tell where a row ends.
void merge_axes(Task& task);

}  // namespace taichi::passes
