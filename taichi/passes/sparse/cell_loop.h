// A parallel loop over the active cells of a node.
#pragma once

#include "taichi/passes/sparse/tree_code.h"

namespace taichi::passes {

// The gate whose list a loop over the node walks, or -1. Leaves that are bitmasked are cheaper to
// test than to list.
int listed_gate(const ir::Tree& tree, int node);

// The loop has an axis for the entries in the list of `gate`, and one that counts through the cells
// of `node` in an entry. So a block is one row, and its look-ups are invariant in it. With no gate,
// the loop has the axes of the node.
class CellLoop {
 public:
  // What an index is made of: `origin * extent + local`.
  struct Axis {
    ir::Op* origin = nullptr;
    ir::Op* local = nullptr;
    int64_t extent = 1;
    int64_t step = 0;  // The count goes up by this much before `local` changes.
  };

  // Opens the loop, which is empty unless it `runs`.
  CellLoop(TreeCode& code, int node, int gate, ir::Op* runs, const ir::Attributes& attributes);

  const Index& index() const { return index_; }
  // The same cell of a block that comes a little later. All null in a loop without a list.
  const Index& ahead() const { return ahead_; }
  const Axis& axis(int number) const { return axes_[number]; }
  // The body must do nothing where this is false.
  ir::Op* active() const { return active_; }
  // Lets offsets in any tree be linear in the count.
  void teach(HeapCode& code) const { code.know_digits(counter_, digits_); }

 private:
  void open_box(int node, ir::Op* runs, const ir::Attributes& attributes);
  void open_list(int node, int gate, ir::Op* runs, const ir::Attributes& attributes);

  TreeCode& code_;
  Index index_{};
  Index ahead_{};
  std::array<Axis, ir::kMaxAxes> axes_;
  ir::Op* active_;
  ir::Op* counter_ = nullptr;
  std::vector<ir::Term> digits_;
};

}  // namespace taichi::passes
