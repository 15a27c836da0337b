#pragma once

#include "taichi/passes/autodiff/twins.h"

namespace taichi::passes::autodiff {

// Makes a prepared kernel compute the twin of each element that it writes, as well.
Function forward_mode(const Function& kernel, const Twins& twins);

}  // namespace taichi::passes::autodiff
