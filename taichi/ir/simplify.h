// Algebraic rules, and rules that use the ranges of integers.
#pragma once

#include "taichi/ir/builder.h"

namespace taichi::ir {

// A simpler value equal to the pure op that is about to be made, or null.
// A commutative op has its constant, if any, on the right.
Op* simplify(Builder& builder, const Op& op);

// `value` as a variable part, null for a constant, plus a constant.
struct Displaced {
  Op* base;
  int64_t displacement;
};
Displaced split_constant(Op* value);

// `value` as a sum of positive multiples of other values, plus a constant. It may wrap around.
struct Term {
  Op* value;
  Wide factor;
};
struct Sum {
  std::vector<Term> terms;
  Wide constant = 0;
};
Sum as_sum(Op* value);

}  // namespace taichi::ir
