// Restates what the passes found out in the terms of the runtime, which knows no IR.
#pragma once

#include "taichi/passes/task.h"
#include "taichi/runtime/kernel.h"

namespace taichi::compiler {

void describe(const passes::Task& task, runtime::Kernel& kernel);
void describe_frame(const passes::Tasks& tasks, runtime::Kernel& kernel);

}  // namespace taichi::compiler
