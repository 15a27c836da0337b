#pragma once

namespace llvm {
class Function;
class TargetMachine;
}  // namespace llvm

namespace taichi::codegen::cuda {

// Makes the changes that pay on NVIDIA's GPUs, and that their driver does not make itself.
void tune(llvm::Function& function, llvm::TargetMachine& machine, bool fast_math);

}  // namespace taichi::codegen::cuda
