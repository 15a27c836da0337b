// Puts together what chunks and threads have computed apart.
#pragma once

#include <cstddef>

#include "taichi/runtime/kernel.h"

namespace taichi::runtime::cpu {

// Folds `count` words, `stride` apart, into `total`, in order. Floats are combined as doubles.
void combine(const Reduction& reduction, Word& total, const Word* shares, size_t count,
             size_t stride);

// Adds `bytes` of `copy` to `target`, and leaves the copy all zeros again.
void drain(Element element, std::byte* target, std::byte* copy, size_t bytes);

}  // namespace taichi::runtime::cpu
