#pragma once

#include <llvm/IR/Module.h>

#include "taichi/codegen/cpu/target.h"
#include "taichi/ir/function.h"

namespace taichi::codegen::cpu {

// Adds a lowered task or routine to the module, as a function of the type runtime::TaskCode.
void emit_task(llvm::Module& module, const std::string& name, const ir::Function& task,
               const Target& target, bool is_routine);

}  // namespace taichi::codegen::cpu
