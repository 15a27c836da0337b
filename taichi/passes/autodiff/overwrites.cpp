// The check for a gradient kernel that is called by itself, with no checksums to go by.
//
//   x[i] = x[i] * x[i]        is refused: the gradient needs the old x[i]
//   x[i + 1] = x[i] * x[i]    is not: each element is final before it is read
#include "taichi/passes/autodiff/overwrites.h"

#include "taichi/ir/simplify.h"

namespace taichi::passes::autodiff {
namespace {

using enum OpKind;

bool encloses(const Block* outer, const Op& op) {
  const Block* block = op.block;
  while (block->depth > outer->depth) block = block->owner->block;
  return block == outer;
}

bool is_index(const Op* value) {
  if (value == nullptr || value->kind != param || value->owner->kind == while_) return false;
  return value->owner->kind == parallel || value == value->block->params[0];
}

// Whether a loop around one access runs this index over the other's, and does not hold both.
bool sweeps(Op* index, const Op& other, Op* other_index) {
  const Op* const base = ir::split_constant(index).base;
  if (!is_index(base) || encloses(base->block, other)) return false;
  const Op* const other_base = ir::split_constant(other_index).base;
  const size_t axis = std::ranges::find(base->block->params, base) - base->block->params.begin();
  return base->owner->operands[2 * axis]->is_constant() &&
         (other_base == nullptr || is_index(other_base)) &&
         (index->range - other_index->range).contains(0);
}

bool comes_later(const Op& write, const Op& read) {
  const Block* common = read.block;
  const Op* outermost = nullptr;  // Of the regions around the read alone.
  while (!encloses(common, write)) {
    outermost = common->owner;
    common = outermost->block;
  }
  const bool excluded = outermost != nullptr && encloses(outermost->blocks.back(), write);
  if (write.id > read.id && !excluded) return true;
  // A later trip of a loop that both are in may come to the same element.
  for (; common->owner != nullptr; common = common->owner->block) {
    const auto moves = [&](const Op* index) { return index->is_inside(*common); };
    const bool repeats = common->owner->kind == for_ || common->owner->kind == while_;
    if (repeats && std::ranges::none_of(write.indices(), moves)) return true;
  }
  return false;
}

bool overwrites(const Op& write, const Op& read) {
  bool trails = false;  // It writes what an earlier trip has read.
  for (size_t axis = 0; axis < read.indices().size(); ++axis) {
    Op* const from = read.indices()[axis];
    Op* const to = write.indices()[axis];
    if (from == to || sweeps(from, write, to) || sweeps(to, read, from)) continue;
    const auto [base, read_at] = ir::split_constant(from);
    const auto [other_base, written_at] = ir::split_constant(to);
    if (base != other_base || !is_index(base) || written_at > read_at) return false;
    const ir::Range& trips = base->range;
    if (read_at - written_at > trips.high - trips.low) return false;
    trails = true;
  }
  return trails || comes_later(write, read);
}

}  // namespace

void refuse_overwrites(const Function& kernel, const std::vector<Need>& needs) {
  const auto memory = [](const Buffer& buffer) {
    return std::pair(buffer.overlaps >= 0 ? ~buffer.overlaps : buffer.id, buffer.axes.size());
  };
  std::map<std::pair<int, size_t>, std::vector<const Op*>> writes;
  ir::walk(kernel.body(), [&](const Op& op) {
    if (op.is_write()) writes[memory(*op.buffer)].push_back(&op);
  });
  for (const Need& need : needs) {
    if (need.kind == Need::extreme) {
      throw NoDerivative("only a `ti.ad.Tape` can tell which value won this update",
                         {need.op->site});
    }
    if (need.op->kind != load) continue;
    for (const Op* write : writes[memory(*need.buffer)]) {
      if (!overwrites(*write, *need.op)) continue;
      throw NoDerivative(
          "this overwrites a value that the gradient needs. Store the result in another element",
          {write->site, need.op->site});
    }
  }
}

}  // namespace taichi::passes::autodiff
