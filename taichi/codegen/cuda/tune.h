#pragma once

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace taichi::codegen::cuda {

// Makes the changes that NVIDIA's GPUs need, and that neither LLVM nor their driver makes itself.
void tune(llvm::Function& function, llvm::TargetMachine& machine, bool fast_math);

}  // namespace taichi::codegen::cuda
