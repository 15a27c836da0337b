#include "taichi/codegen/cpu/compile.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "taichi/codegen/cpu/native_target.h"
#include "taichi/codegen/cpu/task_emitter.h"
#include "taichi/ir/error.h"

namespace taichi::codegen::cpu {
namespace {

std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  initialize_native_target();
  const llvm::Triple triple("x86_64-unknown-linux-gnu");
  std::string error;
  const llvm::Target* const backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) throw ir::InternalError(error);
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.cpu, target.features, {}, llvm::Reloc::PIC_));
}

// Our own passes have promoted, merged and hoisted. These only tidy up after the emitter.
void optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(llvm::SimplifyCFGPass());
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) passes.run(function, functions);
  }
}

std::string generate(llvm::Module& module, llvm::TargetMachine& machine,
                     llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  ir::internal_assert(!machine.addPassesToEmitFile(passes, stream, nullptr, type),
                      "LLVM emits no code");
  passes.run(module);
  return std::string(bytes);
}

void show(const Listings::Show& listing, const llvm::Module& module) {
  if (!listing) return;
  std::string text;
  llvm::raw_string_ostream(text) << module;
  listing(text);
}

}  // namespace

std::string compile(std::span<const ir::Function* const> tasks,
                    std::span<const ir::Function> routines, const Target& target,
                    const Listings& listings) {
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(!listings.llvm_ir && !listings.optimized_llvm_ir);
  llvm::Module module("kernel", context);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  for (size_t k = 0; k < tasks.size(); ++k)
    emit_task(module, task_symbol(k), *tasks[k], target, false);
  for (size_t k = 0; k < routines.size(); ++k)
    emit_task(module, routine_symbol(k), routines[k], target, true);
  show(listings.llvm_ir, module);

  // LLVM ends the process on malformed input, so this check is not for debug builds alone.
  std::string faults;
  llvm::raw_string_ostream stream(faults);
  if (llvm::verifyModule(module, &stream)) throw ir::InternalError("invalid LLVM IR: " + faults);

  optimize(module, *machine);
  show(listings.optimized_llvm_ir, module);
  if (listings.assembly) {
    listings.assembly(
        generate(*llvm::CloneModule(module), *machine, llvm::CodeGenFileType::AssemblyFile));
  }
  return generate(module, *machine, llvm::CodeGenFileType::ObjectFile);
}

}  // namespace taichi::codegen::cpu
