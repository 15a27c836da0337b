// Decides whether a loop may run as SIMD lanes.
//
// A vector runs each op for all its iterations before the next op. That changes nothing unless one
// iteration writes an element that another of the same vector touches. Programs do rely on the
// order of neighbouring iterations, as in `x[i] = x[i - 1] + 1`, so where we cannot tell, the width
// is 1.
#include "taichi/passes/simd/limit_lanes.h"

#include "taichi/passes/dependence.h"
#include "taichi/passes/tree_changes.h"

namespace taichi::passes {
namespace {

using namespace ir;

constexpr size_t kMaxPairs = 40'000;
constexpr int64_t kMaxLocalBytes = 16 << 10;  // Each lane has a copy, on the stack.

bool in_inner_loop(const Op& op) {
  const Op* outer = op.block->owner;
  while (outer->kind == OpKind::if_) outer = outer->block->owner;
  return outer->kind != OpKind::parallel;
}

bool commute(const Op& a, const Op& b) {
  const auto is_update = [](const Op& op) {
    return op.kind == OpKind::atomic || op.kind == OpKind::accumulate;
  };
  if (a.buffer->type != b.buffer->type) return false;
  if (is_update(a) && is_update(b)) return a.combiner == b.combiner;
  return a.kind == OpKind::store && b.kind == OpKind::store && a.value() == b.value() &&
         a.value()->is_constant();
}

bool may_share_vector(Dependence& dependence, const Op& write, const Op& other) {
  if (commute(write, other) || dependence.lanes_stay_apart(write, other)) return true;
  if (write.kind != OpKind::store || other.kind != OpKind::store) return false;
  if (write.buffer != other.buffer || in_inner_loop(write) || in_inner_loop(other)) return false;
  // The lanes of one store land in order.
  if (&write == &other) return true;
  // The one case that we do not prove: an iteration stores both to an element of its own and to one
  // that comes from data, as in the streaming of a lattice gas. If these collide, either may win.
  const auto is_own = [&](const Op& op) {
    return !dependence.is_irregular(op) && dependence.lanes_stay_apart(op, op);
  };
  const auto is_foreign = [&](const Op& op) {
    return dependence.is_irregular(op) && dependence.comes_from_data(op);
  };
  if (write.site == other.site) return false;  // Unrolled, these may be of different iterations.
  return (is_own(write) && is_foreign(other)) || (is_own(other) && is_foreign(write));
}

bool may_share_vector(Dependence& dependence, const Accesses& group) {
  if (std::ranges::count_if(group, &Op::is_write) * group.size() > kMaxPairs) return false;
  return std::ranges::all_of(group, [&](const Op* write) {
    return !write->is_write() || std::ranges::all_of(group, [&](const Op* other) {
      return may_share_vector(dependence, *write, *other);
    });
  });
}

}  // namespace

void limit_lanes(Task& task) {
  const Op* const loop = task.loop();
  if (loop == nullptr) return;
  const std::vector<int> uses = count_uses(task.function);
  Changes changes;
  add_changes(task.function, changes);
  const auto activates = [&](const Op& op) {
    return std::ranges::count(changes.at(op.buffer->slot).activated, true) > 0;
  };
  int64_t local_bytes = 0;
  walk(loop->body(), [&](const Op& op) {
    if (op.kind == OpKind::print || op.kind == OpKind::call) {
      task.ordered = true;
      task.scalar_because =
          op.kind == OpKind::print ? "it prints" : "it calls a recursive function";
    } else if (op.kind == OpKind::deactivate || op.kind == OpKind::append) {
      task.ordered = true;
      task.scalar_because = op.kind == OpKind::append ? "it appends" : "it deactivates";
    } else if (op.kind == OpKind::activate && (*op.buffer->tree)[op.buffer->node].frozen) {
      task.ordered = true;
      task.scalar_because = "it activates cells whose writes are otherwise dropped";
    } else if (op.is_node_op() && op.effect() == Effect::reads && activates(op)) {
      task.ordered = true;
      task.scalar_because = "it asks about cells that a neighbour may activate";
    } else if (op.kind == OpKind::swap_if || (op.kind == OpKind::atomic && uses[op.id] > 0)) {
      task.ordered = true;
      task.scalar_because = "it uses the result of an atomic";
    } else if (op.kind == OpKind::declare) {
      local_bytes += op.buffer->bytes();
    }
  });
  if (local_bytes > kMaxLocalBytes) task.scalar_because = "its local arrays are large";

  Dependence dependence(task.function, *loop);
  for (const Accesses& group : group_accesses(loop->body())) {
    const bool any_order =
        std::ranges::all_of(group, [&](Op const* op) { return commute(*op, *group[0]); });
    if (any_order || std::ranges::none_of(group, &Op::is_write) || dependence.is_private(group)) {
      continue;
    }
    task.ordered = true;
    if (!may_share_vector(dependence, group)) {
      task.scalar_because = "an iteration may touch an element that a neighbour writes";
    }
  }
}

}  // namespace taichi::passes
