#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

struct BoundsPolicy {
  bool report_reads = false;
  bool report_writes = true;
  bool keep_sites = false;  // Of accesses that can no longer fail, for the errors of autodiff.
};

// Guards each access by its bounds, and reports stray accesses as the policy asks.
ir::Function check_bounds(const ir::Function& kernel, BoundsPolicy policy);

}  // namespace taichi::passes
