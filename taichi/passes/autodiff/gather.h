#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes::autodiff {

// Turns the updates that a gradient kernel scatters to neighbouring cells into a gather.
ir::Function gather_stencils(const ir::Function& gradient);

}  // namespace taichi::passes::autodiff
