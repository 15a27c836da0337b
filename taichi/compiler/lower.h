// The order of the passes.
#pragma once

#include <functional>
#include <string_view>

#include "taichi/compiler/options.h"
#include "taichi/passes/task.h"
#include "taichi/runtime/kernel.h"

namespace taichi::compiler {

struct Lowered {
  passes::Tasks tasks;
  runtime::Kernel kernel;  // All but the code.
};

// Sees the function that each pass leaves.
using Observer = std::function<void(std::string_view pass, const ir::Function& function)>;

// Takes a traced kernel, which uses `slots` of the frame, to tasks that an emitter can translate.
Lowered lower(const ir::Function& traced, int slots, const Options& options, int register_bits,
              const Observer& observe);

}  // namespace taichi::compiler
