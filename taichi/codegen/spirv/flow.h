// Structured branches and loops, whose results are phis.
#pragma once

#include <functional>

#include "taichi/codegen/spirv/module.h"

namespace taichi::codegen::spirv {

// `types` are those of the values that each side gives.
Words branch(Module& m, Id test, const Words& types, const std::function<Words()>& yes,
             const std::function<Words()>& no);

// While `test` of the state holds, `step` gives the next state. Gives the last.
Words loop(Module& m, const Words& types, const Words& initial,
           const std::function<Id(const Words&)>& test,
           const std::function<Words(const Words&)>& step);

}  // namespace taichi::codegen::spirv
