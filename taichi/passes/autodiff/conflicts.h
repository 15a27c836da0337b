// Finds the accesses of a parallel loop that may meet those of another iteration.
#pragma once

#include <set>

#include "taichi/passes/dependence.h"

namespace taichi::passes::autodiff {

// Whether two accesses of the loop differ in an index that is the same in all iterations.
inline bool always_apart(const ir::Op& a, const ir::Op& b, const ir::Op& loop) {
  return distinct_elements(a, b, &loop);
}

// Whether `second` may reach the element of `first` later on, in the same statement of the kernel's
// top level. Other iterations of a parallel loop do not count.
bool may_follow(const ir::Op& first, const ir::Op& second);

class Conflicts {
 public:
  Conflicts(const ir::Function& kernel, const ir::Op& loop);

  // Whether another iteration may write the element, or read what this access writes.
  bool is_shared(const ir::Op& access) const { return shared_.contains(&access); }
  // The same, leaving out updates of one kind, which commute.
  bool depends_on_order(const ir::Op& access) const { return ordered_.contains(&access); }

 private:
  std::set<const ir::Op*> shared_;
  std::set<const ir::Op*> ordered_;
};

}  // namespace taichi::passes::autodiff
