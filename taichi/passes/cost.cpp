#include "taichi/passes/cost.h"

#include <limits>

namespace taichi::passes {
namespace {

using namespace ir;

constexpr int64_t kGuessedTrips = 16;

size_t count_axes(const Op& op) {
  return op.kind == OpKind::parallel ? op.body().params.size() : op.is_loop() ? 1 : 0;
}

}  // namespace

std::optional<int64_t> constant_trips(const Op& loop, size_t axis) {
  if (loop.kind == OpKind::while_) return std::nullopt;
  const Op& begin = *loop.operands[2 * axis];
  const Op& end = *loop.operands[2 * axis + 1];
  if (!begin.is_constant() || !end.is_constant()) return std::nullopt;
  return std::clamp<Wide>(end.integer() - begin.integer(), 0, std::numeric_limits<int64_t>::max());
}

double estimate_cost(const Block& block, const std::function<double(const Op&)>& price) {
  double total = 0;
  for (const Op* op : block.ops) {
    if (op->runs_in_turn()) continue;
    double cost = price(*op);
    for (const Block* inner : op->blocks) cost += estimate_cost(*inner, price);
    for (size_t axis = 0; axis < count_axes(*op); ++axis) {
      cost *= static_cast<double>(constant_trips(*op, axis).value_or(kGuessedTrips));
    }
    total += cost;
  }
  return total;
}

double estimate_cost(const Block& block) {
  return estimate_cost(block, [](const Op& op) { return info(op.kind).cost; });
}

bool is_bounded(const Block& block) {
  return std::ranges::all_of(block.ops, [](const Op* op) {
    if (op->runs_in_turn()) return true;
    for (size_t axis = 0; axis < count_axes(*op); ++axis) {
      if (!constant_trips(*op, axis)) return false;
    }
    return op->kind != OpKind::call &&
           std::ranges::all_of(op->blocks, [](const Block* inner) { return is_bounded(*inner); });
  });
}

}  // namespace taichi::passes
