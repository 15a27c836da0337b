// Gathers from a field by a short load for each lane, and a transposition.
#pragma once

#include <map>

#include "taichi/ir/simplify.h"
#include "taichi/passes/simd/lanes.h"
#include "taichi/passes/simd/vector_access.h"

namespace taichi::passes {

// A term of the load's offset that an inner loop changes, alike in all lanes and not by much.
struct Slide {
  ir::Sum rest;
  ir::Term term;
  ir::Range range;  // Of the term, wherever the guard holds.
};
std::optional<Slide> find_slide(const ir::Op& load, const LaneShapes& shapes);

class Gatherer {
 public:
  explicit Gatherer(Lanes& lanes) : b_(lanes.builder()), lanes_(lanes) {}

  ir::Op* load(const VectorAccess& access);

 private:
  // A lane's offset is made when its load is due, or the offsets would outnumber the registers.
  struct Places {
    std::function<ir::Op*(int lane)> offset;
    int64_t shift;
  };
  struct Copy {
    const ir::Block* block = nullptr;
    const ir::Buffer* buffer = nullptr;
    ir::Values scalars;
  };

  Places masked_places(const VectorAccess& access, int64_t cell);
  Places clamped_places(const VectorAccess& access, int64_t cell);
  std::function<ir::Op*(int)> take_apart(ir::Op* offsets);

  ir::Builder& b_;
  Lanes& lanes_;
  std::map<ir::Op*, Copy> copies_;
  std::map<ir::Op*, int64_t> origins_;  // The latest around which these offsets were clamped.
};

}  // namespace taichi::passes
