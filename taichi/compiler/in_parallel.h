#pragma once

#include <functional>

namespace taichi::compiler {

// Calls `work` with each number below `count`, on up to `threads` threads. Once all have ended, it
// throws what the lowest number threw.
void in_parallel(int threads, size_t count, const std::function<void(size_t)>& work);

}  // namespace taichi::compiler
