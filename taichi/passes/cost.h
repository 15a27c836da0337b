// Rough estimates of running time, in cycles.
#pragma once

#include <functional>

#include "taichi/ir/function.h"

namespace taichi::passes {

// The trips along one axis of a `for` or `parallel`, if they are a constant.
std::optional<int64_t> constant_trips(const ir::Op& loop, size_t axis = 0);

// The cost of running a block once: both sides of a branch count, and loops of unknown length are
// guessed. `price` gives the cost of one op.
double estimate_cost(const ir::Block& block, const std::function<double(const ir::Op&)>& price);
double estimate_cost(const ir::Block& block);

// Whether every loop in the block has a constant length, so that the estimate can be trusted.
bool is_bounded(const ir::Block& block);

}  // namespace taichi::passes
