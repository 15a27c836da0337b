// Ways to move between vectors and their lanes.
#pragma once

#include "taichi/ir/builder.h"

namespace taichi::passes {

class Lanes {
 public:
  Lanes(ir::Builder& builder, int count) : b_(builder), count_(count) {}

  ir::Builder& builder() const { return b_; }
  int count() const { return count_; }

  ir::Op* any(ir::Op* mask);
  ir::Op* bits(ir::Op* mask);
  ir::Op* splat(ir::Op* scalar);
  // first, first + stride, first + 2 stride, ...
  ir::Op* ramp(ir::Op* first, int64_t stride);
  // A row of the transposition of two or four vectors, within each four lanes.
  ir::Op* transposed(ir::Values pieces, int64_t row);
  // There a lane can be picked at run time, and loading it is cheaper than extracting it.
  const ir::Buffer* copy_to_stack(const ir::Values& vectors);

  // Emits a loop over the lanes whose bits are set. Its body gets each vector's value, and the
  // lane. If it `unrolls`, all lanes together take straight code.
  void for_each(ir::Op* bits, const ir::Values& vectors,
                const std::function<void(const ir::Values&, ir::Op*)>& body, bool unrolls = false);

 private:
  ir::Builder& b_;
  int count_;
};

}  // namespace taichi::passes
