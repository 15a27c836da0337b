// A compiled kernel, as the runtime sees it.
#pragma once

#include <vector>

#include "taichi/runtime/element.h"

namespace taichi::runtime {

class Context;

// Runs the vectors of a parallel loop from `begin` to `end`, or all of a serial task. A parallel
// task yields the numbers of vectors and of iterations in the whole loop, then its share of each
// reduction.
using TaskCode = void(Context* context, Word* frame, int64_t begin, int64_t end, Word* yields);
inline constexpr size_t kSizeYields = 2;

// The slot that holds the key of a launch's random numbers.
inline constexpr int kRandomKeySlot = 0;

enum class Combiner : uint8_t { add, mul, min, max, bit_and, bit_or, bit_xor };

struct Reduction {
  Combiner combiner;
  Element element;
  int slot;
};

// Memory whose address is in a slot.
struct Region {
  Element element;
  int slot;
  int64_t count;  // Of elements. If negative, the next slot holds it.
};

struct TaskTraits {
  bool parallel = false;
  bool ordered = false;  // Short stretches of iterations must stay on one thread, in order.
  bool bounded = false;  // Its inner loops have constant lengths, so `cycles` can be trusted.
  int max_threads = 0;   // Zero for no limit.
  int lanes = 1;
  int site = 0;
  double cycles = 0;  // An estimate, for one vector.
};

struct Task : TaskTraits {
  std::vector<Reduction> reductions;
  std::vector<Region> scatters;  // It adds to these without atomics.
  TaskCode* code = nullptr;
  mutable double nanoseconds = 0;  // For one vector, as lately measured.
};

struct Kernel {
  std::vector<Task> tasks;
  std::vector<Region> temporaries;  // Each launch needs this memory.
  int slots = 0;
  bool needs_large_stack = false;
  double cycles = 0;  // An estimate. Infinite if a loop's length is only known at run time.
};

}  // namespace taichi::runtime
