// Runs a kernel.
#pragma once

#include "tests/cuda_double/memory.h"
#include "tests/cuda_double/program.h"

namespace cuda_double {

struct Launch {
  const Function* entry;
  unsigned blocks;
  unsigned block_size;
  unsigned shared_bytes;
  std::vector<uint64_t> arguments;
};

// A thread has `stack_bytes`, or the entry's own frame if that is more. Throws Failure on a fault.
void execute(const Program& program, const Launch& launch, size_t stack_bytes,
             const Memory& memory);

}  // namespace cuda_double
