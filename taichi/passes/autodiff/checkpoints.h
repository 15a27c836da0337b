// Lets a loop of any length be run backwards, in local arrays of a fixed size.
//
// Trips are numbered in a small radix, and the state before each is saved in a slot that depends
// only on the last digit of its number that is not zero. In radix 10, a run up to 237 would leave:
//
//   0,   100, 200,   210, 220, 230,   231, 232, ... 237
//
// So going back from 230 to 229 takes a run from 220, and from 200 to 199 one from 100. In all, the
// loop runs once for each digit of its length. Slots follow from the trip's number alone, so lanes
// that make the same trips stay together.
#pragma once

#include "taichi/ir/builder.h"

namespace taichi::passes::autodiff {

// Copies a local array. Where one side has an axis more, its `slot` gives the first index.
void copy_array(ir::Builder& b, const ir::Buffer* from, const ir::Buffer* to,
                ir::Op* from_slot = nullptr, ir::Op* to_slot = nullptr);

class Checkpoints {
 public:
  // A state is made of values like `initial` and of `arrays`. It is saved for trip 0 at once.
  Checkpoints(ir::Builder& b, const ir::Values& initial, std::vector<const ir::Buffer*> arrays,
              ir::Wide most_trips);

  void save(ir::Op* trip, const ir::Values& values);
  ir::Values restore(ir::Op* trip);
  // The latest trip up to this one whose state is still saved, once the next trip is undone.
  ir::Op* latest_saved(ir::Op* trip);

 private:
  ir::Op* level_of(ir::Op* trip);
  ir::Op* slot_of(ir::Op* trip);
  const ir::Buffer* declare(ir::Scalar type, const std::vector<ir::Axis>& axes);

  ir::Builder& b_;
  std::vector<const ir::Buffer*> arrays_;
  int digit_bits_;
  int64_t slots_;
  std::vector<const ir::Buffer*> saved_values_;
  std::vector<const ir::Buffer*> saved_arrays_;
};

}  // namespace taichi::passes::autodiff
