#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Replaces the indices of each access by one offset.
ir::Function lower_access(const ir::Function& task);

}  // namespace taichi::passes
