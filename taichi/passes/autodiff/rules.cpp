#include "taichi/passes/autodiff/rules.h"

#include "taichi/passes/autodiff/no_derivative.h"
#include "taichi/passes/formula.h"

namespace taichi::passes::autodiff {

using namespace ir;

namespace {

using enum OpKind;

Formula only_if(Formula test, Formula term) { return test.choose(term, term.like(-0.0)); }

Formula rule(ir::Builder& b, const Applied& op, size_t k, Formula seed) {
  const Formula x{b, op.operands.front()};
  const Formula y{b, op.operands.back()};
  const Formula result{b, op.result};
  const Formula one = result.like(1);
  switch (op.kind) {
    case cast:
    case add: return seed;
    case neg: return -seed;
    case sub: return k == 0 ? seed : -seed;
    case mul: return seed * (k == 0 ? y : x);
    case div: return k == 0 ? seed / y : -(seed / y * result);
    case abs: return only_if(x > 0, seed) - only_if(x < 0, seed);
    case min:
    case max:  // A tie goes to the one that was written second.
      return op.imm == kSwapped ? only_if(k == 0 ? result == x : result != x, seed)
                                : only_if(k == 0 ? result != y : result == y, seed);
    case select: return only_if(k == 1 ? x : x.apply(bit_not), seed);
    case sqrt: return seed / (result + result);
    case exp: return seed * result;
    case log: return seed / x;
    case sin: return seed * x.apply(cos);
    case cos: return -(seed * x.apply(sin));
    case tan: return seed * (one + result * result);
    case tanh: return seed * (one - result * result);
    case asin: return seed / ((one - x) * (one + x)).apply(sqrt);
    case acos: return -(seed / ((one - x) * (one + x)).apply(sqrt));
    case atan2: return seed * (k == 0 ? y : -x) / (x * x + y * y);
    case pow:
      return k == 0 ? only_if(y != 0, seed * y * x.apply(pow, y - one))
                    : only_if(x != 0, seed * result * x.apply(log));
    case bit_cast:
      throw NoDerivative("this float is made from the bits of one that has a derivative",
                         {static_cast<int>(op.imm)});
    default:
      throw NoDerivative("`" + std::string(ir::info(op.kind).name) + "` has no derivative", {});
  }
}

bool is_singular(OpKind kind) {
  return kind == div || kind == sqrt || kind == log || kind == asin || kind == acos ||
         kind == atan2 || kind == pow;
}

}  // namespace

bool passes_variation(const Op& op, const Op& operand) {
  if (op.kind == floor || op.kind == ceil || op.kind == round || op.type.is_bool()) return false;
  // While differentiating, the tracer gives a site in `imm` to each cast that is not a `detach`.
  if (op.kind == bit_cast) return !op.type.is_float() || op.imm != 0;
  return op.type.is_float() == operand.type.is_float();
}

Op* chain(ir::Builder& b, const Applied& op, size_t k, Op* seed, bool is_idle) {
  const Formula term = rule(b, op, k, {b, seed});
  const bool scales = op.kind == mul || ir::info(op.kind).typing == ir::Typing::real;
  const bool by_constant = (op.kind == mul || op.kind == div) && k == 0 &&
                           op.operands[1]->is_constant() && op.operands[1]->real() != 0;
  const bool guarded = (is_singular(op.kind) || (is_idle && scales)) && !by_constant;
  return guarded ? only_if(Formula(b, seed) != 0, term).op() : term.op();
}

Op* detach(ir::Builder& b, Op* value) {
  return b.bit_cast(b.bit_cast(value, value->type.as_unsigned()), value->type.scalar);
}

}  // namespace taichi::passes::autodiff
