// Corrects a quotient that is nearly whole before it is rounded, as Vulkan's may be 2.5 units off.
//
//   floor(a / b)    becomes    w = floor(a / b + 0.5); floor(w + (a - w * b) / b)
//
// The residual is exact, so the sum is what a correctly rounded division gives.
#include "taichi/passes/gpu/snap_quotients.h"

#include "taichi/passes/formula.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

using enum OpKind;

constexpr double kMostCorrection = 0x1p-20;  // More would stem from an overflow or an underflow.

// With few enough digits that a product of two is exact.
Formula leading_half(Formula x) {
  const int dropped = x.mantissa_bits() / 2 + 1;
  return (x.bits() >> dropped << dropped).as(x.op()->type.scalar);
}

Formula residual(Formula a, Formula whole, Formula b) {
  const Formula high = leading_half(whole);
  const Formula low = whole - high;
  const Formula leading = leading_half(b);
  const Formula trailing = b - leading;
  return a - high * leading - high * trailing - low * leading - low * trailing;
}

class Snapper : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void visit(const Op& op) override {
    const bool rounds =
        op.kind == floor || op.kind == ceil || (op.kind == cast && op.type.is_integer());
    if (!rounds || op.operands[0]->kind != div || !op.operands[0]->type.is_float() ||
        op.operands[0]->type == Scalar::f16) {  // That is divided as an f32.
      copy(op);
      return;
    }
    const Formula quotient(b_, get(op.operands[0]));
    const Formula a(b_, get(op.operands[0]->operands[0]));
    const Formula b(b_, get(op.operands[0]->operands[1]));
    const Formula whole = (quotient + 0.5).apply(floor);
    const Formula corrected = whole + residual(a, whole, b) / b;
    const Formula is_near =
        (corrected - quotient).apply(abs) < quotient.apply(abs) * kMostCorrection;
    set(&op, emit_like(op, op.type, {is_near.choose(corrected, quotient).op()}));
  }
};

}  // namespace

Function snap_quotients(const Function& task) { return Snapper(task).run(); }

}  // namespace taichi::passes
