// Picks how many iterations share a vector.
//
// A vector of 32-bit values fills one register or two, unless the row is shorter. Gathers and
// scatters cost more than scalar accesses do, so a loop that does little else stays scalar.
#include "taichi/passes/simd/choose_lanes.h"

#include <numeric>

#include "taichi/passes/cost.h"
#include "taichi/passes/simd/lane_shapes.h"

namespace taichi::passes {
namespace {

using namespace ir;

constexpr int kMinLanes = 4;
constexpr int kMinDoubledRow = 192;
constexpr int kMaxDoubledOps = 600;         // Twice the code takes twice as long to compile.
constexpr int kMaxDoubledLiveVectors = 20;  // Even with 16 registers, the spills cost less.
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

bool is_aligned(const Op& loop, int lanes) {
  const Op& begin = *loop.operands.end()[-2];
  return begin.is_constant() && begin.imm >= 0 && begin.imm % lanes == 0;
}

// The most vectors that are needed at once, if the ops ran straight through.
int count_live_vectors(const Function& task, const Op& loop, const LaneShapes& shapes) {
  std::vector<std::pair<int, int>> lives(task.op_count());
  int now = 0;
  const auto touch = [&](const Values& values) {
    for (const Op* value : values) {
      auto& [first, last] = lives[value->id];
      if (shapes[value].kind <= Shape::linear || value->type.is_bool()) continue;
      first = first == 0 ? now : first;
      last = now;
    }
  };
  const std::function<void(const Block&)> run = [&](const Block& block) {
    ++now;
    touch(block.params);
    for (Op* op : block.ops) {
      ++now;
      touch(op->operands);
      for (const Block* inner : op->blocks) run(*inner);
      touch(op->blocks.empty() ? Values{op} : op->results);
    }
    touch(block.yields);
  };
  run(loop.body());
  std::vector<int> changes(now + 1);
  for (const auto& [first, last] : lives) {
    ++changes[first];
    --changes[last];
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes);
}

// Two registers for each value make two chains of arithmetic, which hide each other's delays.
bool gains_from_two_registers(const Function& task, const Op& loop, int lanes) {
  // What is a run in one register may be a gather in two, as in a block of that width.
  const LaneShapes shapes(task, loop, is_aligned(loop, 2 * lanes) ? 2 * lanes : 1);
  int ops = 0;
  bool is_plain = true;
  walk(loop.body(), [&](const Op& op) {
    ++ops;
    const Reach reach = op.is_access() ? shapes.reach(op) : Reach::run;
    // A gather by scalar loads is a long chain too. AVX-512's instruction is no better for two.
    const bool waits = reach >= Reach::gather && !op.is_write() && lanes < 16 &&
                       op.buffer->storage == Storage::field;
    is_plain &= (reach <= Reach::run || waits) && op.kind != OpKind::atomic &&
                (op.type.bits() < 64 || shapes[&op].kind <= Shape::linear);
    is_plain &= !op.is_access() || !LaneShapes::is_per_lane(*op.buffer);
  });
  return is_plain && ops <= kMaxDoubledOps &&
         count_live_vectors(task, loop, shapes) <= kMaxDoubledLiveVectors;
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

  const LaneShapes shapes(task.function, *loop, is_aligned(*loop, lanes) ? lanes : 1);
  const double vector_cost =
      estimate_cost(loop->body(), [&](const Op& op) { return vector_price(op, shapes, lanes); });
  if (vector_cost > lanes * (estimate_cost(loop->body()) + info(OpKind::for_).cost)) {
    task.scalar_because = "its gathers and scatters outweigh its arithmetic";
    return;
  }
  const bool has_long_rows =
      row == INT64_MAX ? loop->body().params.size() == 1 : row >= kMinDoubledRow;
  if (has_long_rows && task.kind == TaskKind::plain &&
      gains_from_two_registers(task.function, *loop, lanes))
    lanes = std::min(2 * lanes, ir::kMaxLanes);
  task.lanes = lanes;
  task.aligned = is_aligned(*loop, lanes);
  task.ragged = row % lanes != 0;
}

}  // namespace taichi::passes
