// Computes values where they are needed, so that few are live at once.
//
//   sum([x[i + k] for k in range(999)])    loads and adds in turns, instead of loading all first
//
// A value moves only if that keeps nothing else alive: each of its operands moves with it, comes
// from an outer block, or has so many uses that it would stay anyway.
#include "taichi/passes/sink_values.h"

#include <utility>

namespace taichi::passes {
namespace {

using namespace ir;

constexpr int kManyUses = 32;

class Sinker {
 public:
  Sinker(const Function& function, size_t min_ops)
      : uses_(count_uses(function)), waiting_(function.op_count()), min_ops_(min_ops) {}

  void sink(Block& block) {
    for (const Op* op : block.ops) {
      for (Block* inner : op->blocks) sink(*inner);
    }
    if (block.ops.size() <= min_ops_) return;

    std::vector<bool> used_here(uses_.size());
    for (const Op* op : block.ops) {
      for (const Op* operand : op->operands) used_here[operand->id] = true;
    }
    const auto is_free = [&](const Op* x) {
      return x->is_constant() || x->block != &block || waiting_[x->id] || uses_[x->id] >= kManyUses;
    };
    for (Op* op : std::exchange(block.ops, {})) {
      waiting_[op->id] = op->is_pure() && uses_[op->id] == 1 && used_here[op->id] &&
                         std::ranges::all_of(op->operands, is_free);
      if (!waiting_[op->id]) append_after_operands(op, block.ops);
    }
  }

 private:
  // A long sum is a deep tree, which recursion would not get through.
  void append_after_operands(Op* root, Values& ops) {
    for (Values path{root}; !path.empty();) {
      const Values& operands = path.back()->operands;
      const auto next =
          std::ranges::find_if(operands, [&](Op* x) -> bool { return waiting_[x->id]; });
      if (next == operands.end()) {
        ops.push_back(path.back());
        path.pop_back();
      } else {
        waiting_[(*next)->id] = false;
        path.push_back(*next);
      }
    }
  }

  std::vector<int> uses_;
  std::vector<bool> waiting_;
  size_t min_ops_;
};

}  // namespace

void sink_values(Function& function, size_t min_ops) {
  Sinker(function, min_ops).sink(function.body());
}

}  // namespace taichi::passes
