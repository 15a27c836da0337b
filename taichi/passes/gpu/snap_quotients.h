#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Vulkan may divide by a reciprocal, which puts 41.0 / 41.0 just below 1. Corrects a quotient
// that is nearly whole and about to be rounded, so that `//`, `%` and `int` are right.
ir::Function snap_quotients(const ir::Function& task);

}  // namespace taichi::passes
