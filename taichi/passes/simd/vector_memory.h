// Emits the memory accesses of a vectorised loop.
#pragma once

#include "taichi/passes/simd/gather.h"
#include "taichi/passes/simd/scatter.h"

namespace taichi::passes {

// Writes are held back while the next might join them: the components of a cell make whole vector
// stores together, and updates share one loop over the lanes.
class VectorMemory {
 public:
  VectorMemory(Lanes& lanes, bool avoids_gaps)
      : b_(lanes.builder()), lanes_(lanes), avoids_gaps_(avoids_gaps) {}

  ir::Op* load(const VectorAccess& access);
  void write(const VectorAccess& access);
  // Emits the writes held back: those that may touch the buffer, or all.
  void flush(const ir::Buffer* buffer = nullptr);

 private:
  using Group = std::vector<VectorAccess>;

  ir::Values by_reach(const VectorAccess& access,
                      const std::function<ir::Values(ir::Op* first)>& as_run,
                      const std::function<ir::Values()>& as_gather);
  ir::Op* interleave(const ir::Values& components, int piece);
  ir::Op* deinterleave(const ir::Values& pieces, int64_t component);
  ir::Values load_run(const VectorAccess& access, ir::Op* first, ir::OpKind kind);
  void emit(const Group& group);
  void emit(Scatter& scatter);
  void write_run(const Group& group, ir::Op* first);

  ir::Builder& b_;
  Lanes& lanes_;
  Gatherer gatherer_{lanes_};
  bool avoids_gaps_;  // A store of some components of each cell goes lane by lane.
  int unrolled_ = 0;
  // At most one of all these touches a buffer, so their order does not matter.
  std::vector<Group> groups_;
  std::vector<Scatter> scatters_;
};

}  // namespace taichi::passes
