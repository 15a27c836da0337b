// Each function reduces its argument to a short interval, evaluates a polynomial there, and selects
// among special cases without branching. All stay within a few units in the last place, with or
// without fused multiply-add. Two are left to the C library: f64 `pow`, and the sine of a huge
// argument.
#include "taichi/passes/expand_math.h"

#include <limits>
#include <numbers>

#include "taichi/passes/polynomials.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

using std::numbers::pi;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Constants in parts, the leading ones so short that their products with a whole number are exact.
constexpr double kLn2High = 0x1.62ep-1;
constexpr double kLn2Low = 0x1.0bfbe8e7bcd5ep-15;
constexpr std::array kHalfPi = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};
constexpr double kMaxReducedAngle = 1e6;

// An IR value that formulas can be written with. A number takes the type of the other operand.
class Term {
 public:
  Term(ir::Builder& builder, Op* op) : b_(&builder), op_(op) {}

  Op* op() const { return op_; }
  bool is_f64() const { return op_->type.scalar == Scalar::f64; }
  int mantissa_bits() const { return is_f64() ? 52 : 23; }
  Term like(double value) const { return {*b_, b_->real(op_->type, value)}; }
  Term to(Scalar type) const { return {*b_, b_->cast(op_, type)}; }
  Term as(Scalar type) const { return {*b_, b_->bit_cast(op_, type)}; }
  Term bits() const { return as(is_f64() ? Scalar::i64 : Scalar::i32); }
  Term apply(OpKind kind) const { return {*b_, b_->apply(kind, op_)}; }
  Term apply(OpKind kind, Term other) const { return {*b_, b_->apply(kind, op_, other.op_)}; }
  Term fma(Term factor, Term addend) const {
    return {*b_, b_->apply(OpKind::fma, {op_, factor.op_, addend.op_})};
  }
  Term choose(Term yes, Term no) const { return {*b_, b_->select(op_, yes.op_, no.op_)}; }
  Term operator-() const { return apply(OpKind::neg); }

#define TAICHI_OPERATOR(symbol, kind)                                           \
  Term operator symbol(Term other) const { return apply(OpKind::kind, other); } \
  Term operator symbol(double other) const { return apply(OpKind::kind, like(other)); }
  TAICHI_OPERATOR(+, add)
  TAICHI_OPERATOR(-, sub)
  TAICHI_OPERATOR(*, mul)
  TAICHI_OPERATOR(/, div)
  TAICHI_OPERATOR(&, bit_and)
  TAICHI_OPERATOR(|, bit_or)
  TAICHI_OPERATOR(<<, shl)
  TAICHI_OPERATOR(>>, shr)
  TAICHI_OPERATOR(<, lt)
  TAICHI_OPERATOR(==, eq)
  TAICHI_OPERATOR(!=, ne)
#undef TAICHI_OPERATOR
  Term operator>(double other) const { return like(other) < *this; }

 private:
  ir::Builder* b_;
  Op* op_;
};

Term evaluate(const Polynomial& polynomial, Term x) {
  const std::span coefficients = x.is_f64() ? polynomial.f64 : polynomial.f32;
  Term sum = x.like(coefficients[0]);
  for (const double coefficient : coefficients.subspan(1)) sum = sum.fma(x, x.like(coefficient));
  return sum;
}

// x + x^3 P(x^2), given x^2.
Term odd_series(const Polynomial& polynomial, Term x, Term square) {
  return (x * square).fma(evaluate(polynomial, square), x);
}

Term magnitude(Term x) { return x.apply(OpKind::abs); }
Term has_sign_bit(Term x) { return x.bits() < 0; }
Term with_sign_of(Term x, Term value) { return has_sign_bit(x).choose(-value, value); }
Term nearest_whole(Term x, double factor) {
  return x.fma(x.like(factor), x.like(0.5)).apply(OpKind::floor);
}

// exp(x) = 2^n exp(r)
Term exp(Term x) {
  const double limit = x.is_f64() ? 750 : 110;
  x = (x < -limit).choose(x.like(-limit), x);
  x = (x > limit).choose(x.like(limit), x);
  const Term n = nearest_whole(x, std::numbers::log2e);
  const Term r = n.fma(n.like(-kLn2Low), n.fma(n.like(-kLn2High), x));
  Term result = (r * r).fma(evaluate(kExp, r), r) + 1;
  // In two halves, so that a result out of range becomes zero or infinity.
  const Term whole = n.to(Scalar::i32);
  for (const Term half : {whole >> 1, whole - (whole >> 1)}) {
    const Term exponent = (half + (x.is_f64() ? 1023 : 127)).to(x.bits().op()->type.scalar);
    result = result * (exponent << x.mantissa_bits()).as(x.op()->type.scalar);
  }
  return result;
}

// log(2^n (1 + f)) = n log 2 + 2 atanh(s), where s = f / (2 + f), and so 2 s = f - s f.
Term log(Term x) {
  const Term n = (x.bits() - x.like(std::numbers::sqrt2 / 2).bits()) >> x.mantissa_bits();
  const Term f = (x.bits() - (n << x.mantissa_bits())).as(x.op()->type.scalar) - 1;
  const Term s = f / (f + 2);
  const Term whole = n.to(Scalar::i32).to(x.op()->type.scalar);
  const Term tail = s.fma((s * s * 2).fma(evaluate(kAtanh, s * s), -f), whole * kLn2Low);
  const Term ordinary = whole.fma(x.like(kLn2High), tail + f);
  const Term not_positive = (x == 0).choose(x.like(-kInfinity), x.like(kNan));
  return (x > 0).choose((x < kInfinity).choose(ordinary, x), not_positive);
}

// x = n pi/2 + r. The reduction cancels many digits, so it is always done in f64.
Term trigonometric(OpKind kind, Term x) {
  Term wide = x.to(Scalar::f64);
  const Term n = nearest_whole(wide, 2 / pi);
  for (const double part : kHalfPi) wide = n.fma(n.like(-part), wide);
  const Term r = wide.to(x.op()->type.scalar);
  const Term sine = odd_series(kSin, r, r * r);
  const Term cosine = (r * r).fma(evaluate(kCos, r * r), r.like(1));
  const Term quadrant = n.to(Scalar::i32) + (kind == OpKind::cos ? 1 : 0);
  const Term odd = (quadrant & 1) != 0;
  if (kind == OpKind::tan) return odd.choose(-cosine, sine) / odd.choose(sine, cosine);
  const Term value = odd.choose(cosine, sine);
  return ((quadrant & 2) != 0).choose(-value, value);
}

Term tanh(Term x) {
  const Term large = x.like(1) - x.like(2) / (exp(magnitude(x) * 2) + 1);
  return (magnitude(x) < 0.625).choose(odd_series(kTanh, x, x * x), with_sign_of(x, large));
}

// Near 1, acos(a) = 2 asin(sqrt((1 - a) / 2)).
Term inverse_trigonometric(OpKind kind, Term x) {
  const Term a = magnitude(x);
  const Term steep = a > 0.5;
  const Term square = steep.choose((x.like(1) - a) * 0.5, x * x);
  const Term angle = odd_series(kAsin, steep.choose(square.apply(OpKind::sqrt), x), square);
  if (kind == OpKind::asin) return steep.choose(with_sign_of(x, x.like(pi / 2) - angle * 2), angle);
  return steep.choose((x < 0).choose(x.like(pi) - angle * 2, angle * 2), x.like(pi / 2) - angle);
}

Term atan2(Term y, Term x) {
  const Term steep = magnitude(x) < magnitude(y);
  const Term low = steep.choose(magnitude(x), magnitude(y));
  const Term high = steep.choose(magnitude(y), magnitude(x));
  const Term t = (low == high).choose((high != 0).to(x.op()->type.scalar), low / high);
  Term angle = odd_series(kAtan, t, t * t);
  angle = steep.choose(x.like(pi / 2) - angle, angle);
  return with_sign_of(y, has_sign_bit(x).choose(x.like(pi) - angle, angle));
}

// In f64, because the error of the logarithm is multiplied by y.
Term pow_f32(Term x, Term y) {
  const Term exponent = y.to(Scalar::f64) * log(magnitude(x).to(Scalar::f64));
  const Term size = (magnitude(x) == 1).choose(x.like(1), exp(exponent).to(Scalar::f32));
  const Term whole = y.apply(OpKind::floor) == y;
  const Term odd = whole & ((y * 0.5).apply(OpKind::floor) != y * 0.5);
  const Term complex = (x < 0) & (x > -kInfinity) & whole.apply(OpKind::bit_not);
  const Term power = complex.choose(x.like(kNan), odd.choose(with_sign_of(x, size), size));
  return ((y == 0) | (x == 1)).choose(x.like(1), (y != y).choose(y, power));
}

class MathExpander : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void visit(const Op& op) override {
    const bool transcendental = op.kind >= OpKind::exp && op.kind <= OpKind::pow;
    if (!transcendental || !op.type.is_float() ||
        (op.kind == OpKind::pow && op.type.bits() == 64)) {
      copy(op);
      return;
    }
    const Scalar type = op.type.scalar == Scalar::f16 ? Scalar::f32 : op.type.scalar;
    const Term x = Term(b_, get(op.operands.front())).to(type);
    const Term y = Term(b_, get(op.operands.back())).to(type);
    set(&op, expand(op.kind, x, y).to(op.type.scalar).op());
  }

  Term expand(OpKind kind, Term x, Term y) {
    switch (kind) {
      case OpKind::exp: return exp(x);
      case OpKind::log: return log(x);
      case OpKind::tanh: return tanh(x);
      case OpKind::asin:
      case OpKind::acos: return inverse_trigonometric(kind, x);
      case OpKind::atan2: return atan2(x, y);
      case OpKind::pow: return pow_f32(x, y);
      default: break;
    }
    Op* const usual = trigonometric(kind, x).op();
    const Values chosen =
        b_.branch((magnitude(x) > kMaxReducedAngle).op(),
                  [&] { return Values{x.apply(kind).op()}; }, [&] { return Values{usual}; });
    return {b_, chosen[0]};
  }
};

}  // namespace

Function expand_math(const Function& task) { return MathExpander(task).run(); }

}  // namespace taichi::passes
