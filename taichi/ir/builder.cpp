#include "taichi/ir/builder.h"

#include <limits>
#include <utility>

#include "taichi/ir/error.h"
#include "taichi/ir/fold.h"
#include "taichi/ir/simplify.h"

namespace taichi::ir {
namespace {

// Passes recurse over blocks, on a stack that the user's thread provides.
constexpr int kMaxDepth = 1000;

// Only the first failure is reported, so a check is its condition, whatever else it carries.
std::span<Op* const> identifying_operands(const Op& op) {
  return std::span(op.operands).first(op.kind == OpKind::check ? 1 : op.operands.size());
}

}  // namespace

size_t Builder::SameValue::operator()(const Op* op) const {
  size_t hash = (op->imm << 16) ^ (static_cast<size_t>(op->kind) << 8) ^ size_t(op->type.scalar);
  if (op->buffer != nullptr) hash = hash * 8191 + op->buffer->id;
  for (const Op* operand : identifying_operands(*op)) hash = hash * 1000003 + operand->id;
  return hash;
}

bool Builder::SameValue::operator()(const Op* a, const Op* b) const {
  return a->kind == b->kind && a->type == b->type && a->imm == b->imm && a->buffer == b->buffer &&
         a->combiner == b->combiner &&
         std::ranges::equal(identifying_operands(*a), identifying_operands(*b));
}

Function Builder::finish(Values yields) {
  internal_assert(open_.size() == 1, "a region is still open");
  function_.body().yields = std::move(yields);
  Function finished = std::exchange(function_, Function(function_.fast_math()));
  open_ = {&function_.body()};
  known_.clear();
  return finished;
}

Op* Builder::integer(Type type, Wide value) {
  return function_.constant(type, encode_integer(type, value));
}

Op* Builder::real(Type type, double value) {
  return function_.constant(type, encode_real(type, value));
}

Op* Builder::identity(OpKind combiner, Type type) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const auto either = [&](double for_floats, Wide for_integers) {
    return type.is_float() ? real(type, for_floats) : integer(type, for_integers);
  };
  switch (combiner) {
    case OpKind::add:
    case OpKind::bit_or:
    case OpKind::bit_xor: return either(function_.fast_math() ? 0.0 : -0.0, 0);
    case OpKind::mul: return either(1, 1);
    case OpKind::min: return either(kNan, Range::of(type).high);
    case OpKind::max: return either(kNan, Range::of(type).low);
    case OpKind::bit_and: return integer(type, -1);
    default: throw InternalError("`" + std::string(info(combiner).name) + "` has no identity");
  }
}

Op* Builder::emit(OpKind kind, Type type, Values operands, const Attributes& attributes) {
  Op op;
  static_cast<Attributes&>(op) = attributes;
  op.kind = kind;
  op.type = type;
  op.operands = std::move(operands);

  if ((op.is_indexed() || kind == OpKind::check) && op.guard()->is_false()) {
    return type.is_none() ? nullptr : zero(type);
  }
  if (op.is_pure()) {
    op.site = 0;
    if (info(kind).commutative && op.operands[0]->is_constant()) {
      std::swap(op.operands[0], op.operands[1]);
      if (type.is_float() && (kind == OpKind::min || kind == OpKind::max)) op.imm ^= kSwapped;
    }
    if (const auto imm = fold(op)) return function_.constant(type, *imm);
    if (Op* simpler = simplify(*this, op)) return simpler;
  } else if (kind != OpKind::check) {
    return append(std::move(op), open_.back());
  }

  if (const auto twin = known_.find(&op); twin != known_.end()) {
    if ((*twin)->block->open) return *twin;
    known_.erase(twin);
  }
  Block* const block = op.is_pure() ? home_of(op) : open_.back();
  return *known_.insert(append(std::move(op), block)).first;
}

// An op leaves loops, but never an `if` alone: that could only add work.
Block* Builder::home_of(const Op& pure) const {
  size_t deepest = 0;
  for (const Op* operand : pure.operands) {
    deepest = std::max<size_t>(deepest, operand->block->depth);
  }
  if (pure.operands.empty()) return open_.front();
  for (size_t level = deepest + 1; level < open_.size(); ++level) {
    if (open_[level]->owner->is_loop()) return open_[level - 1];
  }
  return open_.back();
}

Op* Builder::append(Op op, Block* block) {
  op.block = block;
  return block->ops.emplace_back(function_.add_op(std::move(op)));
}

Op* Builder::apply(OpKind kind, Values operands) {
  Type type = operands.back()->type;
  if (info(kind).typing == Typing::compare) type.scalar = Scalar::u1;
  return emit(kind, type, std::move(operands));
}

Op* Builder::cast(Op* value, Scalar to, int64_t imm) {
  return emit(OpKind::cast, value->type.with_scalar(to), {value}, {.imm = imm});
}

Op* Builder::bit_cast(Op* value, Scalar to) {
  return emit(OpKind::bit_cast, value->type.with_scalar(to), {value});
}

Op* Builder::size(const Size& size, Scalar type) {
  return size.is_constant() ? integer(type, size.value) : arg(type, size.slot);
}

const Buffer* Builder::declare(Buffer buffer, int depth) {
  Op op;
  op.kind = OpKind::declare;
  op.buffer = function_.add_buffer(std::move(buffer));
  return append(std::move(op), open_.at(depth))->buffer;
}

Op* Builder::load(const Buffer* buffer, const Values& indices) {
  Values operands{boolean(true)};
  operands.insert(operands.end(), indices.begin(), indices.end());
  return emit(OpKind::load, buffer->type, std::move(operands), {.buffer = buffer});
}

void Builder::store(const Buffer* buffer, Op* value, const Values& indices) {
  Values operands{boolean(true), value};
  operands.insert(operands.end(), indices.begin(), indices.end());
  emit(OpKind::store, {}, std::move(operands), {.buffer = buffer});
}

Op* Builder::add_value(OpKind kind, Type type, Op* owner, Block* block) {
  Op op;
  op.kind = kind;
  op.type = type;
  op.owner = owner;
  op.block = block;
  return function_.add_op(std::move(op));
}

void Builder::open_block(Op* owner) {
  if (depth() >= kMaxDepth) {
    throw Refusal("loops, branches and early exits are nested more than " +
                  std::to_string(kMaxDepth) + " deep");
  }
  open_.push_back(owner->blocks.emplace_back(function_.add_block(owner, depth() + 1)));
}

void Builder::close_block(Values yields) {
  internal_assert(open_.size() > 1, "no region is open");
  open_.back()->yields = std::move(yields);
  open_.back()->open = false;
  open_.pop_back();
}

const Values& Builder::open(OpKind kind, Values operands, const Attributes& attributes) {
  Op* const op = add_value(kind, {}, nullptr, open_.back());
  static_cast<Attributes&>(*op) = attributes;
  op->operands = std::move(operands);
  open_block(op);

  Block* const body = open_.back();
  const size_t count = op->operands.size();
  const size_t bounds = kind == OpKind::parallel ? count : kind == OpKind::for_ ? 2 : 0;
  for (size_t k = 0; k < bounds; k += 2) {
    const Range begin = op->operands[k]->range;
    const Range end = op->operands[k + 1]->range;
    Op* const index = add_value(OpKind::param, op->operands[k]->type, op, body);
    index->range = {begin.low, std::max(begin.low, end.high - 1)};
    body->params.push_back(index);
  }
  for (size_t k = bounds; op->is_loop() && k < count; ++k) {
    body->params.push_back(add_value(OpKind::param, op->operands[k]->type, op, body));
  }
  return body->params;
}

void Builder::open_else(Values yields) {
  Op* const op = open_.back()->owner;
  close_block(std::move(yields));
  open_block(op);
}

Values Builder::close(Values yields, const std::vector<OpKind>& combiners) {
  Op* const op = open_.back()->owner;
  close_block(std::move(yields));
  op->block->ops.push_back(op);

  const Values& last = op->blocks.back()->yields;
  const size_t first = op->kind == OpKind::for_ || op->kind == OpKind::while_ ? 1 : 0;
  for (size_t k = first; k < last.size(); ++k) {
    op->results.push_back(add_value(OpKind::result, last[k]->type, op, op->block));
  }
  Values results = op->results;
  for (size_t k = 0; k < results.size(); ++k) {
    if (op->kind == OpKind::parallel) results[k]->combiner = combiners.at(k);
    if (op->kind != OpKind::if_) continue;
    Op* const yes = op->body().yields.at(k);
    results[k]->range = yes->range.join(last[k]->range);
    if (yes->block->open && last[k]->block->open && !yes->type.is_vector()) {
      results[k] = select(op->operands[0], yes, last[k]);
    }
  }
  return results;
}

void Builder::discard(int depth) {
  while (this->depth() > depth) close_block({});
}

Values Builder::branch(Op* test, const std::function<Values()>& yes,
                       const std::function<Values()>& no) {
  if (test->is_constant()) return test->is_true() ? yes() : no();
  open(OpKind::if_, {test});
  open_else(yes());
  return close(no());
}

void Builder::when(Op* test, const std::function<void()>& work) {
  const auto nothing = [] { return Values{}; };
  branch(
      test,
      [&] {
        work();
        return nothing();
      },
      nothing);
}

}  // namespace taichi::ir
