// How each value of a parallel loop differs between the lanes of a vector.
#pragma once

#include "taichi/ir/function.h"

namespace taichi::passes {

struct Shape {
  enum Kind : uint8_t {
    uniform,  // The same in every active lane.
    linear,   // Lane k holds lane 0's value plus k strides.
    likely,   // Linear but for the odd vector, like an index that is clamped or wrapped around.
    varying,
  };
  Kind kind = uniform;
  int64_t stride = 0;

  bool operator==(const Shape&) const = default;
};

// How a vector reaches memory.
enum class Reach : uint8_t {
  one_element,  // All lanes meet at one.
  run,          // Lanes are a short, constant stride apart.
  likely_run,   // A test at run time chooses between a run and a gather.
  gather,
  cells,  // A gather that reads each lane's whole cell at once, and so serves all its components.
};

// Whether the access, if it is no run, is better served by `cells` than by a `gather`.
bool gathers_cells(const ir::Op& access);

// The constant that each trip but the last adds to a carried value, as in `while test: count += 1`.
// Such a counter is uniform among the lanes that are still in the loop.
std::optional<int64_t> counter_step(const ir::Op& loop, size_t k);

class LaneShapes {
 public:
  // The first lane's index is known to be a multiple of `alignment`.
  LaneShapes(const ir::Function& task, const ir::Op& loop, int alignment);

  const Shape& operator[](const ir::Op* value) const { return shapes_[value->id]; }
  bool is_uniform(const ir::Op* value) const { return (*this)[value].kind == Shape::uniform; }
  // Whether lanes may part at this branch or loop.
  bool diverges(const ir::Op& region) const;
  // Of an access that has been lowered.
  Reach reach(const ir::Op& access) const;
  // Whether each lane has a copy of the buffer.
  static bool is_per_lane(const ir::Buffer& buffer) { return buffer.storage == ir::Storage::local; }

 private:
  void infer(const ir::Block& block);
  void infer_loop(const ir::Op& op);
  Shape infer_value(const ir::Op& op) const;
  Shape infer_integer(const ir::Op& op) const;

  std::vector<Shape> shapes_;
  const ir::Op* lane_;
  int alignment_;
  int rounds_ = 0;
  bool changed_ = false;
};

}  // namespace taichi::passes
