#include "taichi/codegen/cuda/tune.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/LoopUnrollPass.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace taichi::codegen::cuda {
namespace {

using namespace llvm::PatternMatch;
namespace intrinsic = llvm::Intrinsic;

constexpr size_t kMaxUnrolledBody = 40;  // In instructions.
constexpr int kUnrolledTrips = 4;

// One instruction that is good to 2 ulp. A rounded root and a rounded quotient take about twenty.
void use_reciprocal_roots(llvm::Function& function) {
  for (llvm::Instruction& quotient : llvm::instructions(function)) {
    llvm::Value* x = nullptr;
    if (quotient.getType()->isFloatTy() &&
        match(&quotient, m_FDiv(m_FPOne(), m_Sqrt(m_Value(x))))) {
      quotient.replaceAllUsesWith(llvm::IRBuilder<>(&quotient).CreateIntrinsic(
          intrinsic::nvvm_rsqrt_approx_ftz_f, {}, {x}));
    }
  }
}

// LLVM 22 drops the test in `n < 64 ? x << n : 0`, as PTX's shift makes it too. But that one sees
// only the low half of `n`. A mask hides the pattern.
void mask_wide_shifts(llvm::Function& function) {
  for (llvm::Instruction& shift : llvm::instructions(function)) {
    if (shift.isLogicalShift() && shift.getType()->isIntegerTy(64) &&
        !llvm::isa<llvm::Constant>(shift.getOperand(1))) {
      shift.setOperand(1, llvm::IRBuilder<>(&shift).CreateAnd(shift.getOperand(1), 63));
    }
  }
}

// The sum that moves a thread on by the size of the grid, if this is that loop.
llvm::Instruction* grid_step_of(const llvm::Loop& loop) {
  const auto grid =
      m_ZExtOrSelf(m_Mul(m_Intrinsic<intrinsic::nvvm_read_ptx_sreg_nctaid_x>(), m_ConstantInt()));
  const llvm::ICmpInst* const test = loop.getLatchCmpInst();
  if (test == nullptr || !match(test->getOperand(0), m_c_Add(m_Value(), grid))) return nullptr;
  return llvm::cast<llvm::Instruction>(test->getOperand(0));
}

// A thread of a reduction makes many trips, and waits in each for its one load: too few bytes are
// on their way to keep the memory busy. The driver unrolls only loops with a constant step.
bool mark_reductions(const llvm::LoopInfo& loops) {
  bool marked = false;
  for (llvm::Loop* loop : loops) {
    const llvm::BasicBlock& body = *loop->getHeader();
    llvm::Instruction* const step = grid_step_of(*loop);
    if (step == nullptr || loop->getNumBlocks() > 1 || body.size() > kMaxUnrolledBody ||
        std::ranges::any_of(body, &llvm::Instruction::mayHaveSideEffects)) {
      continue;
    }
    step->setHasNoUnsignedWrap();  // A grid has at most 2^30 threads, and a narrow loop 2^31 trips.
    llvm::addStringMetadataToLoop(loop, "llvm.loop.unroll.count", kUnrolledTrips);
    marked = true;
  }
  return marked;
}

}  // namespace

void tune(llvm::Function& function, llvm::TargetMachine& machine, bool fast_math) {
  mask_wide_shifts(function);
  if (fast_math) use_reciprocal_roots(function);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager analyses;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(analyses);
  builder.crossRegisterProxies(loops, analyses, call_graphs, modules);
  if (mark_reductions(analyses.getResult<llvm::LoopAnalysis>(function))) {
    llvm::LoopUnrollPass(llvm::LoopUnrollOptions(2, /*OnlyWhenForced=*/true))
        .run(function, analyses);
  }
}

}  // namespace taichi::codegen::cuda
