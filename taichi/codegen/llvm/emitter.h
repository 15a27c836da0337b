// Translates a lowered task to LLVM IR: arithmetic and control flow. A back end adds memory.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "taichi/codegen/llvm/pieces.h"
#include "taichi/ir/function.h"

namespace taichi::codegen {

class Emitter {
 public:
  Emitter(llvm::Function& function, const ir::Function& task, bool in_pieces = true);
  virtual ~Emitter() = default;

 protected:
  using Values = llvm::SmallVector<llvm::Value*, 4>;

  // Emits an op that reaches outside the task's own values: memory, the frame, reports.
  virtual llvm::Value* emit_effect(const ir::Op& op) = 0;
  // An i1 that says whether a long loop should give up.
  virtual llvm::Value* emit_stop_test() = 0;

  Values emit_block(const ir::Block& block);
  llvm::Value* get(const ir::Op* op);
  llvm::Type* type_of(ir::Type type);
  llvm::Value* emit_binary(ir::OpKind kind, ir::Type type, llvm::Value* a, llvm::Value* b);
  // A u1 takes a byte.
  llvm::Type* memory_type(ir::Type type);
  llvm::Value* to_memory(llvm::Value* value);
  llvm::Value* from_memory(llvm::Value* value, ir::Type type);
  // Any atomic op, by compare-and-swap.
  llvm::Value* emit_swaps(const ir::Op& op, llvm::Value* address, llvm::Value* value,
                          llvm::SyncScope::ID scope = llvm::SyncScope::System);

  llvm::Value* lane_bits(llvm::Value* mask);
  llvm::BasicBlock* add_block(const char* name);
  // Calls a helper that `body` defines once for each name and signature. For code that LLVM expands
  // lane by lane, which is slow to compile wherever it stands.
  llvm::Value* call_outlined(llvm::StringRef name, llvm::Type* result, const Values& arguments,
                             llvm::function_ref<llvm::Value*(const Values&)> body);
  // Runs one of two pieces of code. Either may give null, and then so does this.
  llvm::Value* emit_either(llvm::Value* test, llvm::function_ref<llvm::Value*()> usual,
                           llvm::function_ref<llvm::Value*()> rare);

  llvm::Function& function_;
  llvm::IRBuilder<> b_;
  Pieces pieces_{b_};

 private:
  llvm::Value* emit_value(const ir::Op& op);
  llvm::Value* emit_unary(const ir::Op& op, llvm::Value* x);
  llvm::Value* emit_real_binary(ir::OpKind kind, llvm::Value* a, llvm::Value* b);
  llvm::Value* emit_division(ir::OpKind kind, ir::Type type, llvm::Value* a, llvm::Value* b);
  llvm::Value* emit_shift(ir::OpKind kind, ir::Type type, llvm::Value* a, llvm::Value* b);
  llvm::Value* emit_cast(llvm::Value* x, ir::Type from, ir::Type to);
  llvm::Value* emit_reduce(const ir::Op& op, llvm::Value* x);
  llvm::Value* emit_shuffle(const ir::Op& op);
  llvm::Value* emit_library_call(llvm::Intrinsic::ID id, const Values& arguments);
  void emit_if(const ir::Op& op);
  void emit_loop(const ir::Op& op);
  Values get(std::span<ir::Op* const> ops);
  void join(std::span<ir::Op* const> results, const Values& first, llvm::BasicBlock* from_first,
            const Values& second, llvm::BasicBlock* from_second);

  bool in_pieces_;
  std::vector<llvm::Value*> values_;
};

}  // namespace taichi::codegen
