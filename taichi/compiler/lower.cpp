#include "taichi/compiler/lower.h"

#include "taichi/compiler/describe.h"
#include "taichi/passes/check_bounds.h"
#include "taichi/passes/choose_lanes.h"
#include "taichi/passes/chunk_loop.h"
#include "taichi/passes/demote_atomics.h"
#include "taichi/passes/expand_integer_ops.h"
#include "taichi/passes/expand_math.h"
#include "taichi/passes/expand_random.h"
#include "taichi/passes/find_reductions.h"
#include "taichi/passes/forward_memory.h"
#include "taichi/passes/limit_lanes.h"
#include "taichi/passes/lower_access.h"
#include "taichi/passes/promote_locals.h"
#include "taichi/passes/split_tasks.h"
#include "taichi/passes/unroll_loops.h"
#include "taichi/passes/vectorize.h"

namespace taichi::compiler {

using namespace passes;

Lowered lower(const ir::Function& traced, int slots, const Options& options, int register_bits,
              const Observer& observe) {
  observe("tracing", traced);
  ir::Function kernel;
  const auto step = [&](std::string_view pass, ir::Function next) {
    kernel = std::move(next);
    observe(pass, kernel);
  };
  step("check_bounds", check_bounds(traced, {options.report_stray_reads, options.report_stray_writes}));
  step("expand_random", expand_random(kernel, runtime::kRandomKeySlot));
  step("promote_locals", promote_locals(kernel));
  step("unroll_loops", unroll_loops(kernel));
  // Before splitting, so that a variable which is only summed into never needs memory.
  step("find_reductions", find_reductions(kernel));
  step("promote_locals", promote_locals(kernel));

  Lowered lowered{.tasks = split_tasks(kernel, slots)};
  for (Task& task : lowered.tasks.list) {
    const auto task_step = [&](std::string_view pass, ir::Function next) {
      task.function = std::move(next);
      observe(pass, task.function);
    };
    observe("split_tasks", task.function);
    demote_atomics(task);
    observe("demote_atomics", task.function);
    task_step("forward_memory", forward_memory(task.function));
    // The last to need an index for each axis.
    limit_lanes(task);
    task_step("lower_access", lower_access(task.function));
    task_step("expand_integer_ops", expand_integer_ops(task.function));
    task_step("expand_math", expand_math(task.function));
    choose_lanes(task, options.vectorize ? register_bits : 0);
    // The last to need the loop in one piece.
    describe(task, lowered.kernel);
    chunk_loop(task);
    observe("chunk_loop", task.function);
    vectorize(task);
    observe("vectorize", task.function);
  }
  describe_frame(lowered.tasks, lowered.kernel);
  return lowered;
}

}  // namespace taichi::compiler
