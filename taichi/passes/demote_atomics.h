#pragma once

#include "taichi/passes/task.h"

namespace taichi::passes {

// Makes each atomic update as plain as the other accesses of the task allow.
void demote_atomics(Task& task);

}  // namespace taichi::passes
