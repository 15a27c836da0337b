#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Makes each atomic update as plain as the other accesses of the task allow.
// Only with `has_copies` may threads add into copies of their own.
void demote_atomics(Task& task, bool has_copies);

}  // namespace taichi::passes
