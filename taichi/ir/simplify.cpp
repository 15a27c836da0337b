#include "taichi/ir/simplify.h"

#include <cmath>

namespace taichi::ir {
namespace {

using enum OpKind;

bool is_real(const Op* op, double value) {
  return op->is_constant() && op->imm == std::bit_cast<int64_t>(value);
}

bool is_all_ones(const Op* op) {
  return op->is_constant() &&
         op->integer() == (op->type.is_signed() ? -1 : Range::of(op->type).high);
}

bool is_negation(const Op* a, const Op* b) {
  return (a->kind == bit_not && a->operands[0] == b) || (b->kind == bit_not && b->operands[0] == a);
}

// Whether `index` is a loop's index plus a constant, and the loop's end keeps it below `limit`.
bool stays_below(Op* index, const Op* limit) {
  const auto [base, displacement] = split_constant(index);
  if (base == nullptr || base->kind != param || base->owner->kind == while_) return false;
  const Op& loop = *base->owner;
  const size_t axis = std::ranges::find(loop.body().params, base) - loop.body().params.begin();
  if (loop.kind == for_ && axis > 0) return false;
  const auto [end, margin] = split_constant(loop.operands[2 * axis + 1]);
  // An extent is not negative, so taking a margin from it cannot wrap.
  return end == limit && margin <= 0 && Wide{displacement} + margin <= 0 &&
         base->range.low + displacement >= 0;
}

Op* simplify_comparison(Builder& b, const Op& op, Op* x, Op* y) {
  if (!x->type.is_integer()) return nullptr;
  const auto answer = [&](bool value) { return b.boolean(value, op.type.lanes); };
  const Range gap = y->range - x->range;
  if (op.kind == in_range) {
    if (x->range.low >= 0 && gap.low > 0) return answer(true);
    if (x->range.high < 0 || gap.high <= 0) return answer(false);
    return stays_below(x, y) ? answer(true) : nullptr;
  }
  if (x == y) return answer(op.kind == eq || op.kind == le);
  if (op.kind == lt) return gap.low > 0 || gap.high <= 0 ? answer(gap.low > 0) : nullptr;
  if (op.kind == le) return gap.low >= 0 || gap.high < 0 ? answer(gap.low >= 0) : nullptr;
  if (!gap.contains(0)) return answer(op.kind == ne);
  if (x->kind == cast && x->operands[0]->type.is_bool() && y->is_constant()) {
    return y->is_false() == (op.kind == ne) ? x->operands[0] : b.negate(x->operands[0]);
  }
  return nullptr;
}

// Constants move outwards, where they meet and end up as the displacements of addresses.
Op* simplify_sum(Builder& b, OpKind kind, Op* x, Op* y) {
  if (y->is_integer(0)) return x;
  if (kind == sub && x == y) return b.zero(x->type);
  if (kind == sub && y->is_constant()) return b.apply(add, x, b.apply(neg, y));
  if (x->kind == add && x->operands[1]->is_constant()) {
    if (y->is_constant()) return b.apply(add, x->operands[0], b.apply(add, x->operands[1], y));
    return b.apply(add, b.apply(kind, x->operands[0], y), x->operands[1]);
  }
  if (y->kind == add && y->operands[1]->is_constant()) {
    return b.apply(kind, b.apply(kind, x, y->operands[0]), y->operands[1]);
  }
  return nullptr;
}

// Takes a digit off a number that was put together from digits: `(8 * a + b) // 8` is `a + b // 8`.
Op* simplify_digit(Builder& b, Op* x, Wide radix, bool quotient) {
  if ((x->kind != add && x->kind != mul) || x->type.is_vector() || radix < 2) return nullptr;
  const Sum sum = as_sum(x);
  const auto top = std::ranges::max_element(sum.terms, {}, &Term::factor);
  if (top == sum.terms.end() || top->factor < 2) return nullptr;
  const Wide factor = top->factor;
  if (factor % radix != 0 && radix % factor != 0) return nullptr;

  Range below{sum.constant, sum.constant};
  for (const Term& term : sum.terms) {
    if (&term != &*top) below = below + term.value->range * Range{term.factor, term.factor};
  }
  const bool is_digit = factor % radix == 0 || below.within({0, factor - 1});
  const Range all = Range::of(x->type);
  const Range whole = below + top->value->range * Range{factor, factor};
  if (!is_digit || !below.within(all) || !whole.within(all)) return nullptr;

  Op* rest = b.integer(x->type, sum.constant);
  for (const Term& term : sum.terms) {
    if (&term != &*top) rest = b.apply(add, rest, b.apply_constant(mul, term.value, term.factor));
  }
  if (factor % radix == 0) {
    Op* const part = b.apply_constant(quotient ? floor_div : mod, rest, radix);
    return quotient ? b.apply(add, b.apply_constant(mul, top->value, factor / radix), part) : part;
  }
  Op* const part = b.apply_constant(quotient ? floor_div : mod, top->value, radix / factor);
  return quotient ? part : b.apply(add, b.apply_constant(mul, part, factor), rest);
}

Op* simplify_digit(Builder& b, OpKind kind, Op* x, Op* y) {
  if (!y->is_constant() || y->imm <= 0) return nullptr;
  const bool floors = kind == floor_div || kind == mod || x->range.low >= 0;
  switch (kind) {
    case div:
    case floor_div: return floors ? simplify_digit(b, x, y->imm, true) : nullptr;
    case rem:
    case mod: return floors ? simplify_digit(b, x, y->imm, false) : nullptr;
    case shr:
      return y->imm < x->type.bits() - 1 ? simplify_digit(b, x, Wide{1} << y->imm, true) : nullptr;
    case bit_and: {
      if (!std::has_single_bit(uint64_t(y->imm) + 1) || y->imm == Range::of(x->type).high)
        return nullptr;
      return x->range.within({0, y->imm}) ? x : simplify_digit(b, x, Wide{y->imm} + 1, false);
    }
    default: return nullptr;
  }
}

Op* simplify_division(Builder& b, OpKind kind, Op* x, Op* y) {
  const bool quotient = kind == div || kind == floor_div;
  const bool natural = x->range.low >= 0 && y->range.low >= 0;
  if (y->is_integer(1)) return quotient ? x : b.zero(x->type);
  if (natural && x->range.high < y->range.low) return quotient ? b.zero(x->type) : x;
  const bool floors = kind == floor_div || kind == mod;
  if ((natural || floors) && y->is_constant() && y->imm > 0 &&
      std::has_single_bit<uint64_t>(y->imm)) {
    return quotient ? b.apply_constant(shr, x, std::countr_zero<uint64_t>(y->imm))
                    : b.apply_constant(bit_and, x, y->imm - 1);
  }
  return natural && floors ? b.apply(quotient ? div : rem, x, y) : nullptr;
}

Op* simplify_and_or(Builder& b, OpKind kind, Op* x, Op* y) {
  if (x == y) return x;
  if (y->is_integer(0)) return kind == bit_and ? y : x;
  if (is_all_ones(y)) return kind == bit_and ? x : y;
  if (is_negation(x, y)) return b.integer(x->type, kind == bit_and ? 0 : -1);
  if (x->kind == kind && (x->operands[0] == y || x->operands[1] == y)) return x;
  if (y->kind == kind && (y->operands[0] == x || y->operands[1] == x)) return y;
  return nullptr;
}

Op* simplify_integers(Builder& b, OpKind kind, Op* x, Op* y) {
  if (Op* digit = simplify_digit(b, kind, x, y)) return digit;
  switch (kind) {
    case abs: return x->range.low >= 0 ? x : nullptr;
    case neg:
    case bit_not: return x->kind == kind ? x->operands[0] : nullptr;
    case add:
    case sub: return simplify_sum(b, kind, x, y);
    case mul:
      if (y->is_integer(0)) return y;
      if (y->is_integer(1)) return x;
      if (!y->is_constant() || x->kind != add || !x->operands[1]->is_constant()) return nullptr;
      return b.apply(add, b.apply(mul, x->operands[0], y), b.apply(mul, x->operands[1], y));
    case div:
    case rem:
    case floor_div:
    case mod: return simplify_division(b, kind, x, y);
    case min:
    case max:
      if (x == y || x->range.high <= y->range.low) return kind == min ? x : y;
      if (y->range.high <= x->range.low) return kind == min ? y : x;
      return nullptr;
    case bit_and:
    case bit_or: return simplify_and_or(b, kind, x, y);
    case bit_xor:
    case shl:
    case shr: return y->is_integer(0) ? x : nullptr;
    default: return nullptr;
  }
}

// `x * 0` and `x - x` stay: x may be NaN or infinite.
Op* simplify_reals(Builder& b, OpKind kind, Op* x, Op* y) {
  const bool any_zero = b.function().fast_math() && (is_real(y, 0.0) || is_real(y, -0.0));
  switch (kind) {
    case neg: return x->kind == neg ? x->operands[0] : nullptr;
    case add: return any_zero || is_real(y, -0.0) ? x : nullptr;
    case sub: return any_zero || is_real(y, 0.0) ? x : nullptr;
    case mul: return is_real(y, 1.0) ? x : nullptr;
    case min:
    case max: return y->is_constant() && std::isnan(y->real()) ? x : nullptr;
    case div: {
      int exponent = 0;
      const bool exact_inverse = y->is_constant() &&
                                 std::abs(std::frexp(y->real(), &exponent)) == 0.5 &&
                                 std::abs(exponent) < (x->type.scalar == Scalar::f16 ? 14 : 126);
      return exact_inverse ? b.apply(mul, x, b.real(x->type, 1 / y->real())) : nullptr;
    }
    default: return nullptr;
  }
}

Op* simplify_select(Builder& b, Op* test, Op* yes, Op* no) {
  if (test->is_constant()) return test->is_true() ? yes : no;
  if (yes == no) return yes;
  if (test->kind == bit_not) return b.select(test->operands[0], no, yes);
  if (yes->type.is_bool() && no->is_constant()) {
    return no->is_true() ? b.apply(bit_or, b.negate(test), yes) : b.both(test, yes);
  }
  if (yes->type.is_bool() && yes->is_constant()) {
    return yes->is_true() ? b.apply(bit_or, test, no) : b.both(b.negate(test), no);
  }
  if (yes->kind == select && yes->operands[2] == no && test->type.is_vector()) {
    return b.select(b.both(test, yes->operands[0]), yes->operands[1], no);
  }
  return nullptr;
}

Op* simplify_cast(Builder& b, const Op& op, Op* x) {
  if (x->type == op.type) return x;
  if (op.type.is_bool()) return b.apply(ne, x, b.zero(x->type));
  if (x->kind != cast || !x->type.is_integer() || op.imm != 0) return nullptr;
  Op* const source = x->operands[0];
  const bool lossless = source->type.is_integer() && source->range.within(Range::of(x->type));
  return lossless ? b.cast(source, op.type.scalar) : nullptr;
}

}  // namespace

Sum as_sum(Op* value) {
  constexpr Wide kMaxFactor = Wide{1} << 31;
  int budget = 16;
  Sum sum;
  for (std::vector<Term> pending{{value, 1}}; !pending.empty(); --budget) {
    const auto [part, factor] = pending.back();
    pending.pop_back();
    const Op* const last = part->operands.empty() ? nullptr : part->operands.back();
    const bool scales = part->kind == mul && last->is_constant() && last->imm > 0;
    if (part->is_constant()) {
      sum.constant += factor * part->integer();
    } else if (budget > 0 && part->kind == add) {
      for (Op* operand : part->operands) pending.push_back({operand, factor});
    } else if (budget > 0 && scales && factor * last->imm <= kMaxFactor) {
      pending.push_back({part->operands[0], factor * last->imm});
    } else {
      sum.terms.push_back({part, factor});
    }
  }
  return sum;
}

Displaced split_constant(Op* value) {
  if (value->is_constant()) return {nullptr, value->imm};
  if (value->kind == add && value->operands[1]->is_constant()) {
    return {value->operands[0], value->operands[1]->imm};
  }
  return {value, 0};
}

Op* simplify(Builder& builder, const Op& op) {
  if (op.operands.empty() || op.is_access()) return nullptr;
  Op* const x = op.operands.front();
  Op* const y = op.operands.back();
  switch (op.kind) {
    case select: return simplify_select(builder, x, op.operands[1], y);
    case cast: return simplify_cast(builder, op, x);
    case bit_cast: return x->type == op.type ? x : nullptr;
    case reduce:
      return x->is_constant() && x->type.is_bool() ? builder.boolean(x->is_true()) : nullptr;
    case concat: return op.operands.size() == 1 ? x : nullptr;
    case interleave:
    case deinterleave: {
      const bool same = std::ranges::count(op.operands, x) == std::ssize(op.operands);
      return op.operands.size() == 1 || (same && x->is_constant()) ? x : nullptr;
    }
    default: break;
  }
  if (info(op.kind).typing == Typing::compare) return simplify_comparison(builder, op, x, y);
  return x->type.is_float() ? simplify_reals(builder, op.kind, x, y)
                            : simplify_integers(builder, op.kind, x, y);
}

}  // namespace taichi::ir
