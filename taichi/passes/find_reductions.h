#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

// Turns updates of one place by all iterations into results of the parallel loop. A loop that
// passes a kernel variable from one iteration to the next in any other way becomes serial.
ir::Function find_reductions(const ir::Function& kernel);

}  // namespace taichi::passes
