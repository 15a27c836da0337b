// A vector of 32-bit values fills a register, unless the row is shorter than that. Gathers and
// scatters cost more than scalar accesses do, so a loop that does little else stays scalar.
#include "taichi/passes/choose_lanes.h"

#include "taichi/passes/cost.h"
#include "taichi/passes/lane_shapes.h"

namespace taichi::passes {
namespace {

using namespace ir;

constexpr int kMinLanes = 4;
// In cycles a lane, where a scalar access counts as one.
constexpr double kGatherCost = 4;
constexpr double kCellCost = 3;
constexpr double kScatterCost = 5;
// The share of lanes that still work in a loop which they leave at different times.
constexpr double kDivergentOccupancy = 0.5;

double vector_price(const Op& op, const LaneShapes& shapes, int lanes) {
  double price = info(op.kind).cost;
  if (op.is_access() && (op.kind == OpKind::atomic || shapes.reach(op) == Reach::gather)) {
    price = lanes * std::max(price, op.is_write() ? kScatterCost : kGatherCost);
  } else if (op.is_access() && shapes.reach(op) == Reach::cells) {
    price = lanes * kCellCost / op.buffer->cell;
  } else if (!shapes.is_uniform(&op) && op.type.bits() == 64) {
    const bool one_by_one =
        op.type.is_integer() && (op.kind == OpKind::div || op.kind == OpKind::rem);
    price *= one_by_one ? lanes : 2;
  }
  for (const Op* outer = op.block->owner; outer->kind != OpKind::parallel;
       outer = outer->block->owner) {
    if (outer->is_loop() && shapes.diverges(*outer)) return price / kDivergentOccupancy;
  }
  return price;
}

}  // namespace

void choose_lanes(Task& task, int register_bits) {
  const Op* const loop = task.loop();
  if (loop == nullptr || !task.scalar_because.empty()) return;
  const int64_t row = constant_trips(*loop, loop->body().params.size() - 1).value_or(INT64_MAX);
  int lanes = register_bits / 32;
  if (lanes < kMinLanes || row < kMinLanes - 1) {
    task.scalar_because = lanes < kMinLanes ? "SIMD is switched off" : "its rows are short";
    return;
  }
  while (lanes > kMinLanes && lanes / 2 >= row) lanes /= 2;

  const Op& begin = *loop->operands.end()[-2];
  const bool aligned = begin.is_constant() && begin.imm >= 0 && begin.imm % lanes == 0;
  const LaneShapes shapes(task.function, *loop, aligned ? lanes : 1);
  const double vector_cost =
      estimate_cost(loop->body(), [&](const Op& op) { return vector_price(op, shapes, lanes); });
  if (vector_cost > lanes * (estimate_cost(loop->body()) + info(OpKind::for_).cost)) {
    task.scalar_because = "its gathers and scatters outweigh its arithmetic";
    return;
  }
  task.lanes = lanes;
  task.aligned = aligned;
  task.ragged = row % lanes != 0;
}

}  // namespace taichi::passes
