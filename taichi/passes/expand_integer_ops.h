#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Writes floor division, modulo and integer powers in terms of what machines have.
ir::Function expand_integer_ops(const ir::Function& task);

}  // namespace taichi::passes
