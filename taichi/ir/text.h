// The IR as text, for people and for tests. docs/ir.md gives the grammar.
#pragma once

#include <string>
#include <string_view>

#include "taichi/ir/function.h"

namespace taichi::ir {

// Values and buffers are numbered by first appearance, so equal functions give equal text.
std::string to_text(const Function& function);

// The function goes through a Builder, so it comes back simplified. Throws std::invalid_argument.
Function parse(std::string_view text);

}  // namespace taichi::ir
