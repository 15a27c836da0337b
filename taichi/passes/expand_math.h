#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Replaces transcendental functions by polynomials, which vectorise like any other arithmetic.
// A machine that `has_library` has the C library and quick doubles, and leaves rare cases to them.
ir::Function expand_math(const ir::Function& task, bool has_library);

}  // namespace taichi::passes
