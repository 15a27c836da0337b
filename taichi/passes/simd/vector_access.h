#pragma once

#include "taichi/passes/simd/lane_shapes.h"

namespace taichi::passes {

// An access of all lanes, before it is emitted.
struct VectorAccess {
  ir::OpKind kind;
  ir::Attributes attributes;
  Reach reach;
  int stride;       // Of a run.
  ir::Op* first;    // Lane 0's offset, for a run.
  ir::Op* offsets;  // Each lane's.
  ir::Op* guard;
  ir::Op* active;  // The lanes that come here.
  ir::Op* mask;    // Those of them whose guard holds.
  ir::Op* value;   // Null for a load.
  int cell;        // If it must gather, each lane loads so many elements. Zero for the instruction.
  ir::Op* slide;   // If such a gather has one, it adds this scalar to `offsets`. See gather.h.
  ir::Range slide_range;

  const ir::Buffer& buffer() const { return *attributes.buffer; }
};

}  // namespace taichi::passes
