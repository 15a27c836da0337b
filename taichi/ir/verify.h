// The rules of well-formed IR.
#pragma once

#include "taichi/ir/function.h"

namespace taichi::ir {

// The typing rule that the op's own operands and attributes break, or null.
const char* broken_rule(const Op& op);

// Throws an InternalError unless every op is well typed, and every value and local is in scope.
void verify(const Function& function);

}  // namespace taichi::ir
