// Longer rows waste fewer lanes.
//
//   parallel 0, 9, 0, 50 { |i, j|      becomes    parallel 0, 450 { |k|
//     x[i * 50 + j] = 0                             x[0 * 50 + k] = 0
//   }                                             }
//
// Runs after lower_access, which leaves the indices of an element-wise loop only in such sums.
#include "taichi/passes/simd/merge_axes.h"

#include <map>

#include "taichi/passes/cost.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

using enum OpKind;
using Factors = std::vector<uint32_t>;  // Of each index in a sum. They wrap, as the sum does.

// The axes from this one on have fixed lengths, and few enough cells for one index.
size_t first_fixed_axis(const Op& loop) {
  const Values& indices = loop.body().params;
  size_t first = indices.size() - 1;
  for (ir::Wide size = 1; first > 0; --first) {
    const ir::Range outer = indices[first - 1]->range;
    if (!loop.operands[2 * first]->is_integer(0) || indices[first]->type != Scalar::i32 ||
        indices[first - 1]->type != Scalar::i32) {
      break;
    }
    size *= constant_trips(loop, first).value_or(0);
    if (size == 0 || outer.low < 0 || size * (outer.high + 1) > ir::kMaxNarrowOffset ||
        constant_trips(loop, first - 1).value_or(0) == 0) {
      break;
    }
  }
  return first;
}

size_t first_merged_axis(const Op& loop) {
  const Values& indices = loop.body().params;
  size_t first = first_fixed_axis(loop);
  std::map<const Op*, Factors> sums;
  for (size_t k = 0; k < indices.size(); ++k) (sums[indices[k]] = Factors(indices.size()))[k] = 1;
  const auto note_uses = [&](const Values& values) {
    for (const Op* value : values) {
      const auto sum = sums.find(value);
      for (size_t k = first + 1; sum != sums.end() && k < indices.size(); ++k) {
        const auto extent = static_cast<uint32_t>(loop.operands[2 * k + 1]->imm);
        if (sum->second[k - 1] != sum->second[k] * extent) first = k;
      }
    }
  };
  ir::walk(loop.body(), [&](const Op& op) {
    const bool scales = op.kind == mul && op.operands[1]->is_constant();
    if (op.kind != add && !scales) note_uses(op.operands);
    for (const Block* block : op.blocks) note_uses(block->yields);
    for (const Op* operand : op.operands) {
      if ((op.kind != add && !scales) || !sums.contains(operand)) continue;
      Factors& sum = sums.try_emplace(&op, indices.size()).first->second;
      for (size_t k = 0; k < sum.size(); ++k)
        sum[k] += sums[operand][k] * static_cast<uint32_t>(scales ? op.operands[1]->imm : 1);
    }
  });
  note_uses(loop.body().yields);
  return first;
}

class Merger : public Rewriter {
 public:
  Merger(const Function& task, size_t first) : Rewriter(task), first_(first) {}

 private:
  void visit(const Op& op) override {
    if (op.kind != parallel) {
      copy(op);
      return;
    }
    const Values& indices = op.body().params;
    Values bounds = get(std::span(op.operands).first(2 * first_ + 2));
    for (size_t k = first_ + 1; k < indices.size(); ++k) {
      for (Op*& bound : std::span(bounds).last(2))
        bound = b_.apply(mul, bound, get(op.operands[2 * k + 1]));
    }
    Values merged = b_.open(parallel, bounds, attributes_of(op));
    merged.insert(merged.end() - 1, indices.size() - merged.size(), b_.zero(Scalar::i32));
    set(indices, merged);
    std::vector<OpKind> combiners;
    for (const Op* result : op.results) combiners.push_back(result->combiner);
    set(op.results, b_.close(rewrite_block(op.body()), combiners));
  }

  size_t first_;
};

}  // namespace

void merge_axes(Task& task) {
  const Op* const loop = task.loop();
  // Lanes were found to be safe within a row only.
  if (loop == nullptr || task.ordered || task.kind != TaskKind::plain ||
      !task.scalar_because.empty())
    return;
  const size_t first = first_merged_axis(*loop);
  if (first + 1 < loop->body().params.size()) task.function = Merger(task.function, first).run();
}

}  // namespace taichi::passes
