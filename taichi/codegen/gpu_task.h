// A lowered task, as the emitters for GPUs take it.
#pragma once

#include <span>

#include "taichi/ir/function.h"

namespace taichi::codegen {

struct GpuTask {
  const ir::Function& function;
  std::span<const ir::Function> routines;
  int block_size;
  std::span<const int> pushed;  // The slots that are its parameters.
  int frame_slot;               // One of those, if it needs any other: they are in the frame.
};

}  // namespace taichi::codegen
