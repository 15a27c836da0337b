// What the tracer hands to the compiler.
#pragma once

#include <span>
#include <utility>

#include "taichi/compiler/lower.h"

namespace taichi::python {

// Uses up the functions: the kernel, and then its routines.
inline compiler::Traced take_traced(const std::vector<ir::Function*>& functions, int slots) {
  compiler::Traced traced{.kernel = std::exchange(*functions.at(0), ir::Function()),
                          .slots = slots};
  for (ir::Function* routine : std::span(functions).subspan(1))
    traced.routines.push_back(std::exchange(*routine, ir::Function()));
  return traced;
}

}  // namespace taichi::python
