#include "taichi/passes/simd/lane_shapes.h"

#include "taichi/ir/simplify.h"

namespace taichi::passes {
namespace {

using namespace ir;

// Carried values start as uniform as they can be, and each round may spoil more of them. After this
// many they are all given up at once.
constexpr int kMaxRounds = 6;
constexpr int64_t kMaxRunStride = 4;
constexpr int64_t kMaxStride = int64_t{1} << 30;
// An index divided by this much or more seldom changes within a vector.
constexpr int64_t kLargeDivisor = 16;
constexpr Shape kVarying{Shape::varying};

Shape with_stride(Shape::Kind kind, Wide stride) {
  if (kind == Shape::varying || stride > kMaxStride || stride < -kMaxStride) return kVarying;
  return {kind == Shape::linear && stride == 0 ? Shape::uniform : kind,
          static_cast<int64_t>(stride)};
}

// A value that is one or the other, the same way in all lanes.
Shape either(Shape a, Shape b) {
  if (a.kind == Shape::uniform && b.kind == Shape::uniform) return a;
  if (a.kind == Shape::varying || b.kind == Shape::varying) return kVarying;
  return a.stride == b.stride ? Shape{Shape::likely, a.stride} : kVarying;
}

// A value that is one or the other, lane by lane. A uniform side is taken for the rare edge.
Shape mixed(Shape a, Shape b) {
  if (a.kind == Shape::uniform) std::swap(a, b);
  if (a.kind == Shape::uniform) return kVarying;
  return either(a, b.kind == Shape::uniform ? a : b);
}

// Whether the operand of a cast may wrap from one lane to the next, where its result would not.
bool may_wrap(const Op& cast, Wide stride) {
  const Op& operand = *cast.operands[0];
  const bool is_counter = operand.kind == OpKind::param && operand.owner->kind == OpKind::parallel;
  // An index that starts out of bounds must not wrap back into them.
  const bool is_promised = cast.imm == kNoWrap && stride >= 0 && stride <= INT32_MAX / kMaxLanes;
  return cast.type.bits() > operand.type.bits() && !is_counter && !is_promised;
}

}  // namespace

// A cell of 3 is read as 4. Only a field has the padding for that, and a first cell for idle lanes.
bool gathers_cells(const Op& access) {
  return !access.is_write() && access.buffer->storage == Storage::field &&
         access.buffer->cell > 1 && access.type.bits() >= 32;
}

std::optional<int64_t> counter_step(const Op& loop, size_t k) {
  const Block& body = loop.body();
  Op* next = loop.carried(body.yields)[k];
  const Op* const branch = next->kind == OpKind::result ? next->owner : nullptr;
  if (branch == nullptr || branch->kind != OpKind::if_ || branch->operands[0] != body.yields[0] ||
      !next->type.is_integer()) {
    return std::nullopt;
  }
  next =
      branch->blocks[0]->yields[std::ranges::find(branch->results, next) - branch->results.begin()];
  const auto [base, step] = split_constant(next);
  return base == loop.carried(body.params)[k] ? std::optional(step) : std::nullopt;
}

LaneShapes::LaneShapes(const Function& task, const Op& loop, int alignment)
    : shapes_(task.op_count()), lane_(loop.body().params.back()), alignment_(alignment) {
  shapes_[lane_->id] = {Shape::linear, 1};
  for (changed_ = true; changed_; ++rounds_) {
    changed_ = false;
    infer(loop.body());
  }
}

bool LaneShapes::diverges(const Op& region) const {
  if (region.kind == OpKind::if_) return !is_uniform(region.operands[0]);
  const bool uneven = region.kind == OpKind::for_ &&
                      !(is_uniform(region.operands[0]) && is_uniform(region.operands[1]));
  return uneven || !is_uniform(region.body().yields[0]);
}

Reach LaneShapes::reach(const Op& access) const {
  const Buffer& buffer = *access.buffer;
  const Shape shape = (*this)[access.indices()[0]];
  if (is_per_lane(buffer)) return shape.kind == Shape::uniform ? Reach::run : Reach::gather;
  if (shape.kind == Shape::uniform) return Reach::one_element;
  // A run with gaps reads whole cells, which must lie in memory that we may touch.
  const bool may_skip = buffer.storage == Storage::field || shape.stride == buffer.cell;
  const bool is_run =
      shape.stride == 1 || (may_skip && shape.stride > 1 && shape.stride <= kMaxRunStride);
  if (shape.kind == Shape::varying || !is_run)
    return gathers_cells(access) ? Reach::cells : Reach::gather;
  return shape.kind == Shape::linear ? Reach::run : Reach::likely_run;
}

void LaneShapes::infer(const Block& block) {
  for (const Op* op : block.ops) {
    if (op->runs_in_turn()) continue;
    if (op->is_loop()) {
      infer_loop(*op);
      continue;
    }
    for (const Block* side : op->blocks) infer(*side);
    for (size_t k = 0; k < op->results.size(); ++k) {
      const Shape yes = (*this)[op->blocks[0]->yields[k]];
      const Shape no = (*this)[op->blocks[1]->yields[k]];
      shapes_[op->results[k]->id] = diverges(*op) ? mixed(yes, no) : either(yes, no);
    }
    if (!op->type.is_none()) shapes_[op->id] = infer_value(*op);
  }
}

void LaneShapes::infer_loop(const Op& op) {
  const Block& body = op.body();
  if (op.kind == OpKind::for_) shapes_[body.params[0]->id] = (*this)[op.operands[0]];
  const auto params = op.carried(body.params);
  for (size_t k = 0; k < params.size(); ++k) {
    const Shape initial = (*this)[op.carried(op.operands)[k]];
    Shape& shape = shapes_[params[k]->id];
    shape = rounds_ >= kMaxRounds ? kVarying : either(initial, rounds_ == 0 ? initial : shape);
  }
  infer(body);
  for (size_t k = 0; k < params.size(); ++k) {
    Shape& shape = shapes_[params[k]->id];
    if (counter_step(op, k) && shape.kind == Shape::uniform && diverges(op)) {
      shapes_[op.results[k]->id] = kVarying;
      continue;
    }
    const Shape next = either(shape, (*this)[op.carried(body.yields)[k]]);
    changed_ = changed_ || next != shape;
    shape = next;
    // Lanes that leave at different times take different values with them.
    shapes_[op.results[k]->id] = diverges(op) ? kVarying : shape;
  }
}

Shape LaneShapes::infer_value(const Op& op) const {
  if (op.is_access() && (op.is_write() || is_per_lane(*op.buffer))) return kVarying;
  if (std::ranges::all_of(op.operands, [&](const Op* operand) { return is_uniform(operand); })) {
    return {};
  }
  const bool is_index = op.type.is_integer() && op.type.bits() >= 32 && !op.is_access();
  return is_index ? infer_integer(op) : kVarying;
}

Shape LaneShapes::infer_integer(const Op& op) const {
  const Op& left = *op.operands.front();
  const Op& right = *op.operands.back();
  const Shape x = (*this)[&left];
  const Shape y = (*this)[&right];
  const Shape::Kind both = std::max(x.kind, y.kind);
  const Shape::Kind at_best_likely = std::max(x.kind, Shape::likely);
  const Wide number = right.is_constant() ? right.integer() : 0;
  if (&left == lane_ && alignment_ > 1 && number > 0) {
    const Wide radix = op.kind == OpKind::shr       ? Wide{1} << std::min<Wide>(number, 62)
                       : op.kind == OpKind::bit_and ? number + 1
                                                    : number;
    const bool divides = op.kind == OpKind::shr || op.kind == OpKind::div;
    if (radix % alignment_ == 0 && divides) return {};
    if (radix % alignment_ == 0 && (op.kind == OpKind::bit_and || op.kind == OpKind::rem)) return x;
  }
  switch (op.kind) {
    case OpKind::add: return with_stride(both, x.stride + y.stride);
    case OpKind::sub: return with_stride(both, x.stride - y.stride);
    case OpKind::neg: return with_stride(x.kind, -x.stride);
    case OpKind::mul: return number != 0 ? with_stride(x.kind, x.stride * number) : kVarying;
    case OpKind::min:
    case OpKind::max: return mixed(x, y);
    case OpKind::select:
      return x.kind == Shape::uniform ? either((*this)[op.operands[1]], y)
                                      : mixed((*this)[op.operands[1]], y);
    case OpKind::rem:
    case OpKind::bit_and: {
      const bool seldom_wraps =
          right.is_constant() ? number >= kLargeDivisor - 1 : op.kind == OpKind::rem;
      return y.kind == Shape::uniform && seldom_wraps ? with_stride(at_best_likely, x.stride)
                                                      : kVarying;
    }
    case OpKind::div:
    case OpKind::shr: {
      const bool large = number >= (op.kind == OpKind::div ? kLargeDivisor : 4);
      return large && x.stride == 1 ? with_stride(at_best_likely, 0) : kVarying;
    }
    case OpKind::cast:
      return with_stride(may_wrap(op, x.stride) ? at_best_likely : x.kind, x.stride);
    default: return kVarying;
  }
}

}  // namespace taichi::passes
