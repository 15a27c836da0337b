// A compiled kernel, as the runtime sees it.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "taichi/runtime/element.h"

namespace taichi::runtime {

class Context;
namespace gpu {
struct Code;
}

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
  Word identity = 0;
};

// Memory whose address is in a slot.
struct Region {
  Element element;
  int slot;
  int64_t count;  // Of elements. If negative, the next slot holds it.

  size_t bytes(std::span<const Word> frame) const {
    return (count >= 0 ? count : frame[slot + 1]) * bytes_of(element);
  }
};

// A sparse heap that a task adds to without atomics. Each thread finds its copy in `slot`.
struct HeapCopy {
  Element element;
  int slot;
  int heap_slot;
};

// The length of an axis of a loop, as far as the host can tell it from the frame.
struct Extent {
  struct Term {
    int slot = 0;
    int factor = 0;
    bool is_wide = false;
  };

  int64_t constant = 0;
  std::array<Term, 2> terms;
};

// Memory that a task touches. Slot -1 stands for all arrays that overlap.
struct Use {
  int slot;
  bool writes;
};

enum class TaskKind : uint8_t {
  plain,
  sparse_loop,
  listing,  // These two keep a sparse tree in order, so they run even after a launch is stopped.
  recycling,
};

struct TaskTraits {
  TaskKind kind = TaskKind::plain;
  bool parallel = false;
  bool ordered = false;  // Short stretches of iterations must stay on one thread, in order.
  bool bounded = false;  // Its inner loops have constant lengths, so `cycles` can be trusted.
  int max_threads = 0;   // Zero for no limit.
  int lanes = 1;
  int site = 0;
  double cycles = 0;  // An estimate, for one vector.

  // On a GPU.
  int block_size = 1;
  bool has_known_size = true;  // Otherwise its extents are only upper bounds.
  bool sees_threads = false;   // Its iterations work together, so each gets a thread of its own.
};

struct Task : TaskTraits {
  std::vector<Reduction> reductions;
  std::vector<Region> scatters;  // It adds to these without atomics.
  std::vector<HeapCopy> heap_copies;
  std::string scalar_because;  // Why a parallel loop has one lane.

  std::vector<Extent> extents;
  std::vector<int> pushed;  // The slots that go with a dispatch. It finds the others in the frame.
  std::vector<Use> uses;
  std::shared_ptr<gpu::Code> gpu_code;

  TaskCode* code = nullptr;
  mutable double nanoseconds = 0;  // For one vector, as lately measured.
  mutable size_t heap_bytes = 0;   // In the heaps that it copies, after its last run.
};

// Slots that a GPU's runtime fills.
struct OwnSlots {
  int frame = -1;
  int mailbox = -1;
  int tag = -1;
};

struct KernelTraits {
  int slots = 0;
  bool activates = false;
  bool needs_large_stack = false;
  double cycles = 0;  // An estimate. Infinite if a loop's length is only known at run time.

  // On a GPU.
  OwnSlots own_slots;
  bool needs_frame = false;  // In the device's memory.
  bool prints = false;
  bool draws = false;  // Random numbers.
};

struct Kernel : KernelTraits {
  std::vector<Task> tasks;
  std::vector<Region> temporaries;  // Each launch needs this memory.
};

}  // namespace taichi::runtime
