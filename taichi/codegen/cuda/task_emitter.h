#pragma once

#include <llvm/IR/Module.h>

#include "taichi/codegen/gpu_task.h"

namespace taichi::codegen::cuda {

struct Footprint {
  int64_t shared_bytes;  // Of a block.
  int64_t call_bytes;    // Of the frame of the largest routine.
};

// Adds a lowered task to the module as the entry `task`, with the routines that it may call.
Footprint emit_task(llvm::Module& module, const GpuTask& task);

}  // namespace taichi::codegen::cuda
