// The ops by which threads find themselves and work together.
#pragma once

#include "taichi/codegen/spirv/arithmetic.h"

namespace taichi::codegen::spirv {

class Threads {
 public:
  Threads(Module& module, int block_size) : m_(module), block_size_(block_size) {}

  Id number(ir::Thread which);
  void barrier(ir::Barrier kind);
  Id collective(const ir::Op& op, const Words& operands);

 private:
  Id built_in(spv::BuiltIn name, bool has_axes);
  Id combine(const ir::Op& op, spv::GroupOperation how, Id value);

  Module& m_;
  int block_size_;
  std::map<spv::BuiltIn, Id> inputs_;
};

}  // namespace taichi::codegen::spirv
