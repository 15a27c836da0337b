// No thread waits for another's work: each trip elects one of those that are still in the loop.
#include "taichi/passes/gpu/take_turns.h"

#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

class TurnTaker : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void visit(const Op& op) override {
    if (!op.runs_in_turn()) {
      copy(op);
      return;
    }
    bool publishes = false;
    ir::walk(op.body(),
             [&](const Op& inner) { publishes = publishes || inner.kind == OpKind::swap_if; });
    if (!publishes) {
      rewrite_block(op.body());
      return;
    }
    b_.open(OpKind::while_, {}, {.imm = ir::kBounded});
    Op* const zero = b_.zero(Scalar::u32);
    Op* const elected = b_.emit(OpKind::collective, Scalar::u1, {zero, zero, zero},
                                {.imm = int(ir::Collective::elect)});
    b_.open(OpKind::if_, {elected});
    rewrite_block(op.body());
    b_.open_else({});
    b_.close({});
    b_.close({b_.negate(elected)});
  }
};

}  // namespace

Function take_turns(const Function& task) { return TurnTaker(task).run(); }

}  // namespace taichi::passes
