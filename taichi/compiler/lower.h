// The order of the passes.
#pragma once

#include <functional>
#include <string_view>

#include "taichi/compiler/options.h"
#include "taichi/passes/task.h"
#include "taichi/runtime/kernel.h"

namespace taichi::compiler {

// What the tracer made of a kernel.
struct Traced {
  ir::Function kernel;
  std::vector<ir::Function> routines;  // Recursive functions, which `call` refers to by number.
  int slots = 0;                       // Of the frame, that are in use.
};

// All that the passes need to know of a device.
struct Machine {
  int register_bits = 0;  // For SIMD. Zero for none.

  bool is_gpu = false;
  bool has_subgroup_sums = false;
  bool has_warps = false;  // And none of the collectives that are made of their instructions.
  bool cuts_loops = false;
  int pushed_words = 0;
  int max_block_size = 0;
  int64_t max_block_bytes = 0;
  int64_t stack_bytes = 0;
};

struct Lowered {
  std::vector<ir::Function> routines;
  passes::Tasks tasks;
  runtime::Kernel kernel;  // All but the code.
};

// Sees the function that each pass leaves.
using Observer = std::function<void(std::string_view pass, const ir::Function& function)>;

// Takes a traced kernel to tasks that an emitter can translate.
Lowered lower(const Traced& traced, const Options& options, const Machine& machine,
              const Observer& observe);

}  // namespace taichi::compiler
