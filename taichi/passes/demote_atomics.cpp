// Takes the lock out of atomic updates.
//
//   for i in x: y[i] += 1       becomes a load, an add and a store: y[i] is private
//   for i in x: y[k[i]] += 1    becomes `accumulate`, if the task does nothing else with y
//
// To accumulate, each thread adds into a copy of its own, and the runtime merges the copies.
// Runs before lower_access, while indices are still per axis.
#include "taichi/passes/demote_atomics.h"

#include "taichi/passes/dependence.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

// Making and merging a copy of this many bytes costs about as much as one compare-and-swap.
constexpr double kCopiedBytesPerUpdate = 256;

// Only the used part of a heap is copied. The runtime takes fewer threads if that is much more.
constexpr double kUsualHeapBytes = 16 << 20;

enum class Fate : uint8_t { plain, accumulate, atomic };

// An upper bound, which is huge where a loop's length is only known at run time.
double most_runs(const Op& op) {
  double runs = 1;
  for (const Op* outer = op.block->owner; outer != nullptr; outer = outer->block->owner) {
    if (outer->kind == OpKind::while_) runs *= 1e9;
    if (outer->kind != OpKind::for_ && outer->kind != OpKind::parallel) continue;
    for (size_t k = 0; k < (outer->kind == OpKind::for_ ? 1 : outer->body().params.size()); ++k) {
      const ir::Range range = outer->body().params[k]->range;
      runs *= static_cast<double>(range.high - range.low + 1);
    }
  }
  return runs;
}

bool suits_copies(const Accesses& group, const std::vector<int>& uses) {
  const Buffer& buffer = *group[0]->buffer;
  double updates = 0;
  for (const Op* op : group) {
    if (op->kind != OpKind::atomic || op->combiner != OpKind::add || uses[op->id] > 0) return false;
    updates += most_runs(*op);
  }
  if (buffer.overlaps >= 0 || buffer.strided || buffer.type == Scalar::f16) return false;
  double bytes = static_cast<double>(buffer.span().value_or(0)) * Type(buffer.type).bytes();
  if (buffer.tree) bytes = std::min(bytes, kUsualHeapBytes);
  return bytes <= updates * kCopiedBytesPerUpdate;
}

class Demoter : public Rewriter {
 public:
  Demoter(Task& task, bool has_copies)
      : Rewriter(task.function), fates_(source_.buffers().size(), Fate::plain) {
    const Op* const loop = task.loop();
    if (loop == nullptr) return;
    if (ir::makes_calls(loop->body())) {
      for (const Accesses& group : group_accesses(loop->body())) decide(group, Fate::atomic);
      return;
    }
    const std::vector<int> uses = ir::count_uses(source_);
    const bool deactivates = ir::has_hidden_writes(loop->body());
    Dependence dependence(source_, *loop, Dependence::Lengths::doubted);
    for (const Accesses& group : group_accesses(loop->body())) {
      if (std::ranges::none_of(group, &Op::is_write) || dependence.is_private(group)) continue;
      const bool copied =
          has_copies && suits_copies(group, uses) && !(deactivates && group[0]->buffer->tree);
      if (copied) task.scatters.push_back(*group[0]->buffer);
      decide(group, copied ? Fate::accumulate : Fate::atomic);
    }
  }

 private:
  void decide(const Accesses& group, Fate fate) {
    for (const Op* op : group) fates_[op->buffer->id] = fate;
  }

  void visit(const Op& op) override {
    if ((op.kind != OpKind::atomic && op.kind != OpKind::swap_if) ||
        fates_[op.buffer->id] == Fate::atomic) {
      copy(op);
    } else if (op.kind == OpKind::swap_if) {  // It always finds what it expects.
      Values operands = get(op.operands);
      set(&op, operands[2]);
      operands.erase(operands.begin() + 2);
      b_.emit(OpKind::store, {}, operands, {.buffer = get(op.buffer), .site = op.site});
    } else if (fates_[op.buffer->id] == Fate::accumulate) {
      b_.emit(OpKind::accumulate, {}, get(op.operands), attributes_of(op));
    } else {
      spell_out(op);
    }
  }

  std::vector<Fate> fates_;
};

}  // namespace

void demote_atomics(Task& task, bool has_copies) {
  bool swaps = false;
  ir::walk(task.function.body(),
           [&](const Op& op) { swaps = swaps || op.kind == OpKind::swap_if; });
  task.function = Demoter(task, has_copies).run();
  if (swaps) task.function = rebuild(task.function);  // The loops around them now run once.
}

}  // namespace taichi::passes
