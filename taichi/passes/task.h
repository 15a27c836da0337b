// A task is what a device runs at once: a stretch of serial code, or one parallel loop.
//
// Tasks talk through the frame, an array of 8-byte slots that each launch has to itself. It holds
// the arguments, the addresses of buffers, the values that one task leaves for another, and the
// results.
#pragma once

#include <string>
#include <vector>

#include "taichi/ir/function.h"

namespace taichi::passes {

// A yield of the task, to be combined over all iterations and put in a slot.
struct Reduction {
  ir::OpKind combiner;
  ir::Scalar type;
  int slot;
};

struct Task {
  ir::Function function;
  bool parallel = false;
  int site = 0;
  int max_threads = 0;  // Zero for no limit.
  std::vector<Reduction> reductions;
  std::vector<ir::Buffer> scatters;  // Only added to, and not atomically: each thread needs a copy.
  bool ordered = false;              // Its iterations may see each other's writes.
  int lanes = 1;
  bool ragged = true;  // A row may end in a partial vector.
  std::string scalar_because;

  // The parallel loop. Null in a serial task, and where the loop turned out to do nothing.
  const ir::Op* loop() const {
    const ir::Op* found = nullptr;
    ir::walk(function.body(), [&](const ir::Op& op) {
      if (op.kind == ir::OpKind::parallel) found = &op;
    });
    return found;
  }
};

struct Tasks {
  std::vector<Task> list;
  std::vector<ir::Buffer> shared;  // The launch provides their memory.
  int slots = 0;
};

}  // namespace taichi::passes
