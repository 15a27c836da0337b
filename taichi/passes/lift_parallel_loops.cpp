// A task cannot be skipped, but a loop can be empty.
//
//   if %c { A; parallel 0, %n { B }; C }    becomes    if %c { A }
//                                                      parallel 0, (%c ? %n : 0) { B }
//                                                      if %c { C }
//
// Runs before promote_locals, while branches have no results. Such an `if` has no `else`.
#include "taichi/passes/lift_parallel_loops.h"

#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

bool holds_parallel_loop(const Op* op) {
  return op->kind == OpKind::parallel ||
         (op->kind == OpKind::if_ && std::ranges::any_of(op->body().ops, holds_parallel_loop));
}

class Lifter : public Rewriter {
 public:
  using Rewriter::Rewriter;

  Function lift_all() {
    lift(source_.body().ops, b_.boolean(true));
    return finish({});
  }

 private:
  void lift(std::span<Op* const> ops, Op* reached) {
    while (!ops.empty()) {
      const size_t plain = std::ranges::find_if(ops, holds_parallel_loop) - ops.begin();
      guard(ops.first(plain), reached);
      if (plain == ops.size()) return;
      const Op& op = *ops[plain];
      Values operands = get(op.operands);
      if (op.kind == OpKind::if_) {
        lift(op.body().ops, b_.both(reached, operands[0]));
      } else {
        operands[1] = b_.select(reached, operands[1], operands[0]);
        set(op.body().params, b_.open(op.kind, operands, attributes_of(op)));
        b_.close(rewrite_block(op.body()));
      }
      ops = ops.subspan(plain + 1);
    }
  }

  // Later stretches must still see this one's variables and values.
  void guard(std::span<Op* const> ops, Op* reached) {
    Values values;
    Values zeros;
    for (Op* op : ops) {
      if (op->kind == OpKind::declare) copy(*op);
      if (op->type.is_none()) continue;
      values.push_back(op);
      zeros.push_back(b_.zero(op->type));
    }
    const auto run_ops = [&] {
      for (const Op* op : ops) {
        if (op->kind != OpKind::declare) copy(*op);
      }
      return get(values);
    };
    set(values, b_.branch(reached, run_ops, [&] { return zeros; }));
  }
};

}  // namespace

Function lift_parallel_loops(const Function& kernel) { return Lifter(kernel).lift_all(); }

}  // namespace taichi::passes
