#pragma once

#include "taichi/passes/autodiff/reverse.h"

namespace taichi::passes::autodiff {

// Throws NoDerivative if the indices show that the kernel overwrites one of its own needs.
void refuse_overwrites(const Function& kernel, const std::vector<Need>& needs);

}  // namespace taichi::passes::autodiff
