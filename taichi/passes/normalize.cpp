#include "taichi/passes/normalize.h"

#include <utility>

#include "taichi/passes/expand_random.h"
#include "taichi/passes/find_reductions.h"
#include "taichi/passes/lift_parallel_loops.h"
#include "taichi/passes/promote_locals.h"
#include "taichi/passes/unroll_loops.h"

namespace taichi::passes {

ir::Function normalize(const ir::Function& traced, BoundsPolicy policy, std::optional<int> key_slot,
                       const Observer& observe) {
  ir::Function kernel;
  const auto step = [&](std::string_view name, ir::Function result) {
    kernel = std::move(result);
    if (observe) observe(name, kernel);
  };
  step("check_bounds", check_bounds(traced, policy));
  step("lift_parallel_loops", lift_parallel_loops(kernel));
  if (key_slot) step("expand_random", expand_random(kernel, *key_slot));
  step("promote_locals", promote_locals(kernel));
  step("unroll_loops", unroll_loops(kernel));
  // Before splitting, so that a variable which is only summed into never needs memory.
  step("find_reductions", find_reductions(kernel));
  step("promote_locals", promote_locals(kernel));  // Those that hold an iteration's terms.
  return kernel;
}

}  // namespace taichi::passes
