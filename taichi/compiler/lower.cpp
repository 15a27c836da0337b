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
#include "taichi/passes/lift_parallel_loops.h"
#include "taichi/passes/limit_lanes.h"
#include "taichi/passes/lower_access.h"
#include "taichi/passes/promote_locals.h"
#include "taichi/passes/sink_values.h"
#include "taichi/passes/sparse/cell_loop.h"
#include "taichi/passes/sparse/lower_sparse.h"
#include "taichi/passes/sparse/upkeep.h"
#include "taichi/passes/split_tasks.h"
#include "taichi/passes/unroll_loops.h"
#include "taichi/passes/vectorize.h"

namespace taichi::compiler {
namespace {

using namespace passes;

class Pipeline {
 public:
  Pipeline(const Options& options, int register_bits, const Observer& observe)
      : options_(options),
        register_bits_(options.vectorize ? register_bits : 0),
        observe_(observe) {}

  Lowered lower(const Traced& traced) {
    Tasks tasks = split_tasks(optimize(traced.kernel), traced.slots);
    lowered_.tasks = {.shared = tasks.shared, .slots = tasks.slots};
    for (const ir::Function& routine : traced.routines) add_changes(routine, in_routines_);
    for (Task& task : tasks.list) lower_task(std::move(task));
    describe_frame(lowered_.tasks, lowered_.kernel);

    // Many threads may be in a routine at once, so its atomics stay as they are.
    for (const ir::Function& routine : traced.routines) {
      Task task{.function = optimize(routine)};
      lower_sparse(task, in_routines_, 1, lowered_.tasks.slots);
      expand(task.function);
      lowered_.routines.push_back(std::move(task.function));
    }
    return std::move(lowered_);
  }

 private:
  template <class Pass, class... Settings>
  void run(std::string_view name, const Pass& pass, ir::Function& function,
           Settings... settings) const {
    function = pass(function, settings...);
    observe_(name, function);
  }

  void run(std::string_view name, void (&pass)(Task&), Task& task) const {
    pass(task);
    observe_(name, task.function);
  }

  ir::Function optimize(const ir::Function& traced) const {
    observe_("tracing", traced);
    ir::Function kernel =
        check_bounds(traced, {options_.report_stray_reads, options_.report_stray_writes});
    observe_("check_bounds", kernel);
    run("lift_parallel_loops", lift_parallel_loops, kernel);
    run("expand_random", expand_random, kernel, runtime::kRandomKeySlot);
    run("promote_locals", promote_locals, kernel);
    run("unroll_loops", unroll_loops, kernel);
    // Before splitting, so that a variable which is only summed into never needs memory.
    run("find_reductions", find_reductions, kernel);
    run("promote_locals", promote_locals, kernel);
    return kernel;
  }

  void lower_task(Task task) {
    observe_("split_tasks", task.function);
    run("demote_atomics", demote_atomics, task);
    run("forward_memory", forward_memory, task.function);
    limit_lanes(task);

    if (const ir::Op* loop = task.loop(); loop != nullptr && loop->buffer != nullptr) {
      const ir::Tree& tree = *loop->buffer->tree;
      finish(
          listing_tasks(tree, listed_gate(tree, loop->buffer->node), true, lowered_.tasks.slots));
    }
    Changes changes = ir::makes_calls(task.function.body()) ? in_routines_ : Changes();
    add_changes(task.function, changes);
    // The last to need an index for each axis.
    const int most_lanes = task.scalar_because.empty() ? std::max(register_bits_ / 32, 1) : 1;
    lower_sparse(task, changes, most_lanes, lowered_.tasks.slots);
    observe_("lower_sparse", task.function);
    finish(std::move(task));
    for (const auto& entry : changes)
      finish(recycling_tasks(*entry.second.tree, entry.second.deactivated));
  }

  void finish(std::vector<Task> tasks) {
    for (Task& task : tasks) finish(std::move(task));
  }

  void finish(Task task) {
    expand(task.function);
    choose_lanes(task, register_bits_);
    describe(task, lowered_.kernel);  // The last to need the loop in one piece.
    run("chunk_loop", chunk_loop, task);
    run("vectorize", vectorize, task);
    sink_values(task.function);
    observe_("sink_values", task.function);
    lowered_.tasks.list.push_back(std::move(task));
  }

  void expand(ir::Function& function) const {
    run("lower_access", lower_access, function);
    run("expand_integer_ops", expand_integer_ops, function);
    run("expand_math", expand_math, function);
  }

  const Options& options_;
  int register_bits_;
  const Observer& observe_;
  Changes in_routines_;
  Lowered lowered_;
};

}  // namespace

Lowered lower(const Traced& traced, const Options& options, int register_bits,
              const Observer& observe) {
  return Pipeline(options, register_bits, observe).lower(traced);
}

}  // namespace taichi::compiler
