// Evaluates ops on constants, to the very values that generated code gives.
#pragma once

#include <optional>

#include "taichi/ir/function.h"

namespace taichi::ir {

// The `imm` of the constant of this type that a number converts to.
int64_t encode_integer(Type type, Wide value);
int64_t encode_real(Type type, double value);

// The `imm` of a pure op's value, if all its operands are constants.
std::optional<int64_t> fold(const Op& op);

}  // namespace taichi::ir
