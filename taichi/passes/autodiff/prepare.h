#pragma once

#include <functional>

#include "taichi/passes/autodiff/twins.h"
#include "taichi/passes/check_bounds.h"

namespace taichi::passes::autodiff {

// Whether a load of the traced kernel lies under a `ti.stop_grad`.
using IsStopped = std::function<bool(const Op& load)>;

// Brings a traced kernel into the form that both modes take. It still computes the same.
// If there is a `key_slot`, random numbers follow from the u64 in it, so they can be drawn again.
Function prepare(const Function& traced, const Twins& twins, const IsStopped& is_stopped,
                 BoundsPolicy policy, std::optional<int> key_slot = std::nullopt);

}  // namespace taichi::passes::autodiff
