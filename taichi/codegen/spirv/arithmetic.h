// The IR's pure ops in SPIR-V. Where that leaves a case undefined, the IR's answer is chosen.
#pragma once

#include "taichi/codegen/spirv/module.h"

namespace taichi::codegen::spirv {

class Arithmetic {
 public:
  explicit Arithmetic(Module& module) : m_(module) {}

  Id unary(ir::OpKind kind, ir::Type type, Id x);
  Id binary(ir::OpKind kind, ir::Type type, Id a, Id b);
  Id fma(ir::Type type, Id a, Id b, Id c) {
    return exact(m_.emit(GLSLstd450Fma, m_.type(type.scalar), {a, b, c}));
  }
  Id select(ir::Type type, Id test, Id yes, Id no) {
    return m_.emit(spv::OpSelect, m_.type(type.scalar), {test, yes, no});
  }
  Id cast(Id x, ir::Type from, ir::Type to);
  Id bit_cast(Id x, ir::Type from, ir::Type to);

 private:
  Id real_binary(ir::OpKind kind, ir::Type type, Id a, Id b);
  Id truth_binary(ir::OpKind kind, Id a, Id b);
  Id divide(ir::OpKind kind, ir::Type type, Id a, Id b);
  Id shift(ir::OpKind kind, ir::Type type, Id a, Id b);
  Id count_bits(ir::OpKind kind, ir::Type type, Id x);
  Id compare(spv::Op op, Id a, Id b) { return m_.emit(op, m_.type(ir::Scalar::u1), {a, b}); }
  // Without this a driver may reorder sums, and undo the care that math functions take.
  Id exact(Id value);

  Module& m_;
};

// The unsigned integer type of so many bits.
ir::Scalar unsigned_of(int bits);

}  // namespace taichi::codegen::spirv
