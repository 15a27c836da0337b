#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// The `imm` of a row's loop that ends with a whole vector, even if the task is ragged.
inline constexpr int64_t kWholeVectors = 1;

// Makes a parallel task run the part of its loop that the caller names.
void chunk_loop(Task& task);

}  // namespace taichi::passes
