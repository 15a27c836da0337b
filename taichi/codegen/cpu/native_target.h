#pragma once

#include <llvm/Support/TargetSelect.h>

namespace taichi::codegen::cpu {

// LLVM keeps its targets in a registry of its own, which must be filled once.
inline void initialize_native_target() {
  [[maybe_unused]] static const bool failed =
      llvm::InitializeNativeTarget() || llvm::InitializeNativeTargetAsmPrinter();
}

}  // namespace taichi::codegen::cpu
