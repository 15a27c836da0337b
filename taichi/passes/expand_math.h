#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Replaces transcendental functions by polynomials, which vectorise like any other arithmetic.
ir::Function expand_math(const ir::Function& task);

}  // namespace taichi::passes
