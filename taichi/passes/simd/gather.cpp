// Every lane loads, even one that is idle or out of bounds, so each needs a safe offset. One way is
// to send such lanes to the field's first cell. The other is to clamp the offsets, which takes no
// notice of the guard. Then a field's padding lets nearby loads share them: the cells in a row of a
// stencil, or the trips of an inner loop.
//
// The components of a cell make the same loads, which the builder merges.
#include "taichi/passes/simd/gather.h"

namespace taichi::passes {
namespace {

using namespace ir;
using enum OpKind;

constexpr int64_t kMaxCachedBytes = 1 << 20;

// How far a load may be from the origin of its clamp. That may lie as far outside the field, and a
// cell more: a short load may start before its element.
int64_t reach_in(const Buffer& field) {
  return kFieldPadding / 2 / Type(field.type).bytes() - kMaxCell;
}

bool may_clamp(const Buffer& field, const Op& offset) {
  return field.storage == Storage::field && !field.reserved && offset.type.scalar == Scalar::i32;
}

Range range_given(const Op& guard, const Op& index) {
  if (guard.kind == in_range && guard.operands[0] == &index)
    return {0, guard.operands[1]->range.high - 1};
  if (guard.kind != bit_and) return index.range;
  const Range first = range_given(*guard.operands[0], index);
  const Range second = range_given(*guard.operands[1], index);
  return first.within(second) ? first : second;
}

}  // namespace

std::optional<Slide> find_slide(const Op& load, const LaneShapes& shapes) {
  if (!may_clamp(*load.buffer, *load.indices()[0])) return std::nullopt;
  Sum sum = as_sum(load.indices()[0]);
  const auto depth = [](const Term& term) { return term.value->block->depth; };
  const auto deepest = std::ranges::max_element(sum.terms, {}, depth);
  if (sum.terms.size() < 2 || !shapes.is_uniform(deepest->value)) return std::nullopt;
  const Term term = *deepest;
  sum.terms.erase(deepest);
  const Range range = range_given(*load.guard(), *term.value) * Range{term.factor, term.factor};
  const bool is_short = range.low <= range.high &&
                        range.high - range.low < 2 * reach_in(*load.buffer) &&
                        range.within({-kMaxNarrowOffset / 2, kMaxNarrowOffset / 2});
  if (!is_short || depth(std::ranges::max(sum.terms, {}, depth)) == depth(term))
    return std::nullopt;
  return Slide{std::move(sum), term, range};
}

std::function<Op*(int)> Gatherer::take_apart(Op* offsets) {
  Copy& copy = copies_[offsets];
  if (copy.block == nullptr || !copy.block->open)
    copy = {&b_.block_at(b_.depth()), lanes_.copy_to_stack({offsets})};
  return [this, &copy](int k) {
    if (k == std::ssize(copy.scalars))
      copy.scalars.push_back(b_.load(copy.buffer, {b_.integer(Scalar::i32, k)}));
    return copy.scalars[k];
  };
}

Gatherer::Places Gatherer::masked_places(const VectorAccess& access, int64_t cell) {
  Op* const first_cell = b_.integer(access.offsets->type, -cell);
  return {take_apart(b_.select(access.mask, access.offsets, first_cell)), cell};
}

// A load is at most `reach` from a clamped offset, which lies from `-margin` to `span + reach`. So
// a lane whose guard holds is never clamped, and no lane leaves the padding.
Gatherer::Places Gatherer::clamped_places(const VectorAccess& access, int64_t cell) {
  const int64_t reach = reach_in(access.buffer());
  const auto clamp = [&](Op* x, Wide shift, Wide most) {
    Op* const moved = b_.cast(b_.apply_constant(add, x, shift), Scalar::u32);
    return b_.cast(b_.apply_constant(min, moved, most), Scalar::i32);
  };
  const int64_t margin = reach + kMaxCell;
  const int64_t most = access.buffer().span().value_or(0) + margin + reach;
  if (access.slide == nullptr) {
    // Idle lanes would miss the cache in a large field. In a small one, no load need wait for the
    // mask.
    const bool is_small = most * Type(access.buffer().type).bytes() <= kMaxCachedBytes;
    Op* const offsets =
        is_small ? access.offsets
                 : b_.select(access.active, access.offsets, b_.zero(access.offsets->type));
    int64_t& origin = origins_.try_emplace(offsets, cell).first->second;
    if (std::abs(cell - origin) > reach) origin = cell;
    return {take_apart(clamp(offsets, origin + margin, most)), cell - origin - margin};
  }
  const auto [low, high] = access.slide_range;
  const auto half = static_cast<int64_t>(high - low) / 2;
  Op* const offsets = clamp(access.offsets, cell + low + half + margin, most);
  Op* const slide = b_.cast(clamp(access.slide, -low, high - low), Scalar::i64);
  // Unlike loads from the stack, these extractions leave the loop.
  const auto offset = [this, offsets, slide](int k) {
    return b_.apply(add, b_.cast(b_.emit(lane, Scalar::i32, {offsets}, {.imm = k}), Scalar::i64),
                    slide);
  };
  return {offset, -half - margin};
}

Op* Gatherer::load(const VectorAccess& access) {
  const Buffer& buffer = access.buffer();
  const int64_t component = component_at(access.attributes.imm, access.cell);
  const int64_t cell = access.attributes.imm - component;
  const bool clamps =
      access.slide != nullptr || (!access.guard->is_true() && may_clamp(buffer, *access.offsets));
  const auto [offset, shift] = clamps ? clamped_places(access, cell) : masked_places(access, cell);

  // Of each four lanes, piece k takes its share. So no shuffle crosses 128 bits, which is slow.
  const Type type(buffer.type, lanes_.count());
  const int width = static_cast<int>(std::bit_ceil<unsigned>(access.cell));
  std::vector<Values> cells(width);
  for (int k = 0; k < type.lanes; ++k) {
    cells[k % 4 * width / 4].push_back(b_.emit(access.kind, type.with_lanes(width),
                                               {b_.boolean(true, width), offset(k)},
                                               {.imm = shift, .buffer = &buffer}));
  }
  Values pieces;
  for (const Values& piece : cells) pieces.push_back(b_.emit(concat, type, piece));
  return b_.select(access.guard, lanes_.transposed(pieces, component), b_.zero(type));
}

}  // namespace taichi::passes
