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

// A sparse heap that the task adds to without atomics. Each thread finds its copy in `slot`.
struct HeapCopy {
  ir::Scalar type;
  int slot;
  int heap_slot;
};

enum class TaskKind : uint8_t { plain, sparse_loop, listing, recycling };

struct Task {
  ir::Function function;
  bool parallel = false;
  TaskKind kind = TaskKind::plain;
  int site = 0;
  int max_threads = 0;  // Zero for no limit.
  int block_size = 0;   // On a GPU. Zero for any.
  std::vector<Reduction> reductions;
  std::vector<ir::Buffer> scatters;  // Only added to, and not atomically: each thread needs a copy.
  std::vector<HeapCopy> heap_copies;
  bool ordered = false;  // Its iterations may see each other's writes.
  int lanes = 1;
  bool ragged = true;    // A row may end in a partial vector.
  bool aligned = false;  // The index of the first lane is always a multiple of the lanes.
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
