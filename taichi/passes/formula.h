// An IR value that formulas can be written with. A number takes the type of the other operand.
#pragma once

#include "taichi/ir/builder.h"

namespace taichi::passes {

class Formula {
 public:
  Formula(ir::Builder& builder, ir::Op* op) : b_(&builder), op_(op) {}

  ir::Op* op() const { return op_; }
  bool is_f64() const { return op_->type.scalar == ir::Scalar::f64; }
  int mantissa_bits() const { return is_f64() ? 52 : 23; }
  Formula like(double value) const { return {*b_, b_->real(op_->type, value)}; }
  Formula word(uint64_t value) const { return {*b_, b_->integer(ir::Scalar::u64, value)}; }
  Formula to(ir::Scalar type) const { return {*b_, b_->cast(op_, type)}; }
  Formula as(ir::Scalar type) const { return {*b_, b_->bit_cast(op_, type)}; }
  Formula bits() const { return as(is_f64() ? ir::Scalar::i64 : ir::Scalar::i32); }
  Formula apply(ir::OpKind kind) const { return {*b_, b_->apply(kind, op_)}; }
  Formula apply(ir::OpKind kind, Formula other) const {
    return {*b_, b_->apply(kind, op_, other.op_)};
  }
  Formula fma(Formula factor, Formula addend) const {
    return {*b_, b_->apply(ir::OpKind::fma, {op_, factor.op_, addend.op_})};
  }
  Formula choose(Formula yes, Formula no) const { return {*b_, b_->select(op_, yes.op_, no.op_)}; }
  Formula operator-() const { return apply(ir::OpKind::neg); }

#define TAICHI_OPERATOR(symbol, kind)                                                     \
  Formula operator symbol(Formula other) const { return apply(ir::OpKind::kind, other); } \
  Formula operator symbol(double other) const { return apply(ir::OpKind::kind, like(other)); }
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
  Formula operator>(double other) const { return like(other) < *this; }

 private:
  ir::Builder* b_;
  ir::Op* op_;
};

}  // namespace taichi::passes
