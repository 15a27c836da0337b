#include "taichi/compiler/lower.h"

#include <algorithm>

#include "taichi/compiler/describe.h"
#include "taichi/compiler/describe_gpu.h"
#include "taichi/passes/demote_atomics.h"
#include "taichi/passes/expand_integer_ops.h"
#include "taichi/passes/expand_math.h"
#include "taichi/passes/forward_memory.h"
#include "taichi/passes/gpu/expand_collectives.h"
#include "taichi/passes/gpu/lower_reports.h"
#include "taichi/passes/gpu/snap_quotients.h"
#include "taichi/passes/gpu/spread_loop.h"
#include "taichi/passes/gpu/take_turns.h"
#include "taichi/passes/gpu/watch_loops.h"
#include "taichi/passes/hold_elements.h"
#include "taichi/passes/lower_access.h"
#include "taichi/passes/normalize.h"
#include "taichi/passes/simd/braid_chains.h"
#include "taichi/passes/simd/choose_lanes.h"
#include "taichi/passes/simd/chunk_loop.h"
#include "taichi/passes/simd/limit_lanes.h"
#include "taichi/passes/simd/merge_axes.h"
#include "taichi/passes/simd/prefetch_streams.h"
#include "taichi/passes/simd/vectorize.h"
#include "taichi/passes/sink_values.h"
#include "taichi/passes/sparse/lower_sparse.h"
#include "taichi/passes/sparse/upkeep.h"
#include "taichi/passes/split_tasks.h"
#include "taichi/runtime/gpu/device.h"

namespace taichi::compiler {
namespace {

using namespace passes;

Gathering gathering_for(const Machine& machine, const runtime::Task& task) {
  // A loop that sees its threads may need all of the block's memory.
  if (machine.has_warps && !task.sees_threads) return Gathering::block;
  return machine.has_subgroup_sums ? Gathering::subgroup : Gathering::thread;
}

class Pipeline {
 public:
  Pipeline(const Options& options, const Machine& machine, const Observer& observe)
      : options_(options), machine_(machine), observe_(observe) {}

  Lowered lower(const Traced& traced) {
    Tasks tasks = split_tasks(optimize(traced.kernel), traced.slots);
    lowered_.tasks = {.shared = tasks.shared, .slots = tasks.slots};
    if (machine_.is_gpu) lowered_.kernel.own_slots = {new_slot(), new_slot(), new_slot()};
    for (const ir::Function& routine : traced.routines) add_changes(routine, in_routines_);
    for (const ir::Function& routine : traced.routines) lower_routine(routine);
    for (Task& task : tasks.list) lower_task(std::move(task));
    describe_frame(lowered_.tasks, lowered_.kernel);
    return std::move(lowered_);
  }

 private:
  ir::Function optimize(const ir::Function& traced) const {
    observe_("tracing", traced);
    return normalize(traced, {options_.report_stray_reads, options_.report_stray_writes},
                     runtime::kRandomKeySlot, observe_);
  }

  void lower_task(Task task) {
    int& slots = lowered_.tasks.slots;
    observe_("split_tasks", task.function);
    run("demote_atomics", demote_atomics, task, !machine_.is_gpu);
    run("hold_elements", hold_elements, task);
    run("forward_memory", forward_memory, task.function, true);
    if (!machine_.is_gpu) run("limit_lanes", limit_lanes, task);

    for (Task& listing : listing_tasks(task, !machine_.is_gpu, slots)) finish(std::move(listing));
    Changes changes = ir::makes_calls(task.function.body()) ? in_routines_ : Changes();
    add_changes(task.function, changes);
    lowered_.kernel.activates |= activates(changes);
    const int most_lanes =
        task.scalar_because.empty() ? std::max(machine_.register_bits / 32, 1) : 1;
    // The last to need an index for each axis.
    run("lower_sparse", lower_sparse, task, changes, most_lanes, slots);
    finish(std::move(task));
    // On a GPU so many threads race for a cell that the losers' blocks cannot wait.
    for (Task& recycling : recycling_tasks(changes, machine_.is_gpu)) finish(std::move(recycling));
  }

  void finish(Task task) {
    expand(task.function);
    if (machine_.is_gpu) {
      finish_for_gpu(task);
    } else {
      finish_for_cpu(task);
    }
    run("sink_values", sink_values, task.function, kMinOpsToSink);
    if (task.lanes > 1) run("braid_chains", braid_chains, task.function);
    lowered_.tasks.list.push_back(std::move(task));
  }

  void expand(ir::Function& function) const {
    run("lower_access", lower_access, function);
    run("expand_integer_ops", expand_integer_ops, function);
    run("expand_math", expand_math, function, !machine_.is_gpu);
  }

  void finish_for_cpu(Task& task) {
    run("merge_axes", merge_axes, task);
    run("choose_lanes", choose_lanes, task, machine_.register_bits);
    describe(task, lowered_.kernel);  // The last to need the loop in one piece.
    run("prefetch_streams", prefetch_streams, task);
    run("chunk_loop", chunk_loop, task);
    // No Rewriter may follow: it could hoist a `read` away from the test that makes it safe.
    run("vectorize", vectorize, task,
        SlowAccesses{.gathers = machine_.register_bits < 512,
                     .masked_stores = machine_.has_slow_masked_stores});
  }

  void finish_for_gpu(Task& task) {
    runtime::Kernel& kernel = lowered_.kernel;
    describe(task, kernel);
    describe_grid(task, machine_, from_device_, kernel.tasks.back());
    mark_filled_slots(task, from_device_);
    run("spread_loop", spread_loop, task, kernel.own_slots.frame,
        gathering_for(machine_, kernel.tasks.back()));
    expand_for_gpu(task);
    describe_slots(task, lowered_.routines, machine_, from_device_, kernel);
  }

  void expand_for_gpu(Task& task) {
    using namespace runtime::gpu;
    ir::Function& function = task.function;
    const runtime::OwnSlots& own = lowered_.kernel.own_slots;
    lowered_.kernel.prints |= prints(function);
    run("take_turns", take_turns, function, machine_.has_warps);
    if (machine_.cuts_loops) run("watch_loops", watch_loops, function, task.site);
    if (!machine_.divides_exactly) run("snap_quotients", snap_quotients, function);
    if (machine_.has_warps) run("expand_collectives", expand_collectives, function);
    // A routine's own frame is of unknown size, so half of the stack is kept for it.
    run("lower_reports", lower_reports, function,
        Mailbox{own.mailbox, own.tag, kFaultWord, kFirstPrintWord, kPrintWords},
        machine_.stack_bytes / 2);
  }

  // Many threads may be in a routine at once, so its atomics stay as they are.
  void lower_routine(const ir::Function& routine) {
    Task task{.function = optimize(routine)};
    run("lower_sparse", lower_sparse, task, in_routines_, 1, lowered_.tasks.slots);
    expand(task.function);
    if (machine_.is_gpu) expand_for_gpu(task);
    lowered_.routines.push_back(std::move(task.function));
  }

  template <class Pass, class... Settings>
  void run(std::string_view name, const Pass& pass, ir::Function& function,
           Settings... settings) const {
    if constexpr (std::is_void_v<decltype(pass(function, settings...))>) {
      pass(function, settings...);
    } else {
      function = pass(function, settings...);
    }
    observe_(name, function);
  }

  template <class Pass, class... Settings>
  void run(std::string_view name, const Pass& pass, Task& task, Settings&&... settings) const {
    pass(task, std::forward<Settings>(settings)...);
    observe_(name, task.function);
  }

  int new_slot() { return lowered_.tasks.slots++; }

  const Options& options_;
  Machine machine_;
  const Observer& observe_;
  Changes in_routines_;
  std::vector<bool> from_device_;  // For each slot, whether a task so far fills it.
  Lowered lowered_;
};

}  // namespace

Lowered lower(const Traced& traced, const Options& options, const Machine& machine,
              const Observer& observe) {
  return Pipeline(options, machine, observe).lower(traced);
}

}  // namespace taichi::compiler
