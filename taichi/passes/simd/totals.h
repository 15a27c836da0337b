// The reductions of a row, as vectors that its loop carries.
#pragma once

#include "taichi/passes/simd/lanes.h"

namespace taichi::passes {

ir::Values first_totals(Lanes& lanes, const ir::Op& row);
// Takes in the terms of the active lanes.
ir::Values next_totals(Lanes& lanes, const ir::Op& row, ir::Values totals, const ir::Values& terms,
                       ir::Op* mask);
// The row's results.
ir::Values final_totals(Lanes& lanes, const ir::Op& row, const ir::Values& totals);

}  // namespace taichi::passes
