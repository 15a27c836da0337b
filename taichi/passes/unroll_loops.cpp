// Unrolls loops such as `for k in range(3)`, which people write without `ti.static`. Their indices
// become constants, so vectors leave memory and components load without gathers.
//
// The last axis of `for i, k in ndrange(n, 3)` is unrolled too: it would waste most lanes.
//
// Runs between two rounds of promote_locals: the first finds the bounds, the second reaps the
// indices.
#include "taichi/passes/unroll_loops.h"

#include "taichi/passes/cost.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

constexpr int64_t kMaxTrips = 16;
constexpr int64_t kMaxShortAxis = 3;
constexpr int64_t kMaxUnrolledOps = 400;

std::optional<int64_t> few_trips(const Op& loop, size_t axis, int64_t most) {
  const std::optional<int64_t> trips = constant_trips(loop, axis);
  return trips && *trips <= most ? trips : std::nullopt;
}

class Unroller : public Rewriter {
 public:
  explicit Unroller(const Function& kernel) : Rewriter(kernel), trips_(kernel.op_count(), -1) {
    plan(kernel.body());
  }

 private:
  // Decides from the inside out, and gives the number of ops that the block will have. A loop that
  // stays counts as too many: around it, unrolling would gain little.
  int64_t plan(const Block& block) {
    int64_t size = 0;
    for (const Op* op : block.ops) {
      int64_t inner = 1;
      for (const Block* child : op->blocks) inner += plan(*child);
      std::optional<int64_t> trips;
      if (op->kind == OpKind::for_ && op->body().yields[0]->is_true()) {
        trips = few_trips(*op, 0, kMaxTrips);
      } else if (op->kind == OpKind::parallel && op->operands.size() > 2 && op->buffer == nullptr &&
                 ir::block_size_of(op->imm) == 0) {
        trips = few_trips(*op, op->body().params.size() - 1, kMaxShortAxis);
      }
      if (trips && (*trips <= 1 ||
                    *trips * inner <= (op->kind == OpKind::parallel ? 4 : 1) * kMaxUnrolledOps)) {
        trips_[op->id] = *trips;
        inner *= *trips;
      } else if (op->is_loop()) {
        inner += kMaxUnrolledOps;
      }
      size += inner;
    }
    return size;
  }

  void visit(const Op& op) override {
    if (trips_[op.id] < 0) {
      copy(op);
      return;
    }
    const Block& body = op.body();
    Values operands = get(op.operands);
    if (op.kind == OpKind::parallel) {
      Op* const begin = operands.end()[-2];
      operands.resize(operands.size() - 2);
      const Values indices = b_.open(op.kind, operands, op);
      set(std::span(body.params).first(indices.size()), indices);
      for (int64_t trip = 0; trip < trips_[op.id]; ++trip) {
        set(body.params.back(), b_.apply_constant(OpKind::add, begin, trip));
        rewrite_block(body);
      }
      b_.close({});
      return;
    }
    Values carried = operands;
    for (int64_t trip = 0; trip < trips_[op.id]; ++trip) {
      set(body.params[0], b_.apply_constant(OpKind::add, operands[0], trip));
      set(op.carried(body.params), op.carried(carried));
      carried = rewrite_block(body);
    }
    set(op.results, op.carried(carried));
  }

  std::vector<int64_t> trips_;  // Negative for a loop that stays.
};

}  // namespace

Function unroll_loops(const Function& kernel) { return Unroller(kernel).run(); }

}  // namespace taichi::passes
