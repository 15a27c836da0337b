// Updates whose lanes may collide, so that each lane must do its own in turn.
#pragma once

#include "taichi/passes/simd/lanes.h"
#include "taichi/passes/simd/vector_access.h"

namespace taichi::passes {

// Collects updates that can share one loop over the lanes.
class Scatter {
 public:
  explicit Scatter(Lanes& lanes) : lanes_(&lanes) {}

  bool touches(const ir::Buffer& buffer) const;
  bool admits(const VectorAccess& update) const;
  void add(const VectorAccess& update);
  // The loop over lanes would cost as much as its body.
  bool is_light() const;
  void emit(bool unrolls);

 private:
  // Up to four sums into adjacent elements, or any one update.
  struct Step {
    std::vector<VectorAccess> updates;
    const ir::Buffer* terms = nullptr;  // Of several updates: each lane's lie side by side.
  };

  bool all_updates(const std::function<bool(const VectorAccess&)>& holds) const;
  void lay_out(Step& step);
  void run_step(const Step& step, ir::Op* value, ir::Op* offset, ir::Op* lane, bool is_guarded);

  Lanes* lanes_;
  std::vector<Step> steps_;
  size_t size_ = 0;
};

}  // namespace taichi::passes
