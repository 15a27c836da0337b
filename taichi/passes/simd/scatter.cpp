// A particle adds to a stencil of cells, whose rows are adjacent in memory. So the terms are
// transposed, and a lane adds four of them at once:
//
//   for each lane:  grid[offset + 0 : 4] += terms[lane]  ...
//
// Each cell has a guard of its own. Lanes that fail some of them take a second, slower loop.
#include "taichi/passes/simd/scatter.h"

#include <ranges>

namespace taichi::passes {
namespace {

using namespace ir;

constexpr size_t kMaxUnrelatedUpdates = 8;
constexpr size_t kMaxStencilUpdates = 256;
constexpr size_t kWidth = 4;

bool is_sum(const VectorAccess& update) {
  return update.kind == OpKind::accumulate && update.attributes.combiner == OpKind::add;
}

bool shares_base(const VectorAccess& a, const VectorAccess& b) {
  return &a.buffer() == &b.buffer() && a.offsets == b.offsets;
}

bool follows(const VectorAccess& next, const VectorAccess& last) {
  return is_sum(next) && is_sum(last) && shares_base(next, last) &&
         next.attributes.imm == last.attributes.imm + 1 && Type(next.buffer().type).bits() >= 32;
}

}  // namespace

bool Scatter::all_updates(const std::function<bool(const VectorAccess&)>& holds) const {
  return std::ranges::all_of(
      steps_, [&](const Step& step) { return std::ranges::all_of(step.updates, holds); });
}

bool Scatter::touches(const Buffer& buffer) const {
  return !all_updates([&](const VectorAccess& held) { return !held.buffer().may_alias(buffer); });
}

bool Scatter::admits(const VectorAccess& update) const {
  if (size_ < kMaxUnrelatedUpdates &&
      all_updates([&](const VectorAccess& held) { return held.mask == update.mask; })) {
    return true;
  }
  const auto is_elsewhere = [&](const VectorAccess& held) {
    return !shares_base(held, update) || held.active != update.active;
  };
  return size_ < kMaxStencilUpdates && is_sum(update) && all_updates(is_sum) &&
         !all_updates(is_elsewhere);
}

bool Scatter::is_light() const { return size_ == 1 && steps_[0].updates[0].kind != OpKind::atomic; }

// A step is laid out as soon as it is complete, which frees the registers of its terms.
void Scatter::add(const VectorAccess& update) {
  ++size_;
  for (Step& step : std::views::reverse(steps_)) {
    if (!step.updates[0].buffer().may_alias(update.buffer())) continue;
    const bool joins = step.terms == nullptr && follows(update, step.updates.back());
    if (joins) step.updates.push_back(update);
    if (!joins || step.updates.size() == kWidth) lay_out(step);
    if (joins) return;
    break;
  }
  steps_.push_back({{update}});
}

void Scatter::lay_out(Step& step) {
  if (step.terms != nullptr || step.updates.size() == 1) return;
  Values terms(kWidth, lanes_->builder().zero(step.updates[0].value->type));
  std::ranges::transform(step.updates, terms.begin(), &VectorAccess::value);
  Values rows;
  for (int64_t row = 0; row < std::ssize(terms); ++row)
    rows.push_back(lanes_->transposed(terms, row));
  step.terms = lanes_->copy_to_stack(rows);
}

// Three go as two and one: what follows them may be another field's, and another thread's.
void Scatter::run_step(const Step& step, Op* value, Op* offset, Op* lane, bool is_guarded) {
  Builder& b = lanes_->builder();
  Op* const row =
      b.apply_constant(OpKind::mul, b.apply_constant(OpKind::bit_and, lane, 3), lanes_->count());
  Op* const start = b.apply(OpKind::add, row, b.apply_constant(OpKind::bit_and, lane, ~3));
  for (size_t done = 0; done < step.updates.size();) {
    const VectorAccess& update = step.updates[done];
    const size_t width = is_guarded ? 1 : std::bit_floor(step.updates.size() - done);
    const Type type(update.buffer().type, static_cast<int>(width));
    Op* guard = b.boolean(true, type.lanes);
    if (step.terms != nullptr) {
      value = b.emit(OpKind::load, type, {guard, start},
                     {.imm = static_cast<int64_t>(done), .buffer = step.terms});
    }
    if (is_guarded) {
      Op* const bits = b.apply(OpKind::shr, lanes_->bits(update.mask), b.cast(lane, Scalar::u32));
      guard = b.cast(b.apply_constant(OpKind::bit_and, bits, 1), Scalar::u1);
    }
    if (width == 1) {
      const Type result = update.kind == OpKind::atomic ? type : Type();
      b.emit(update.kind, result, {guard, value, offset}, update.attributes);
    } else {
      const Attributes place{.imm = update.attributes.imm, .buffer = &update.buffer()};
      Op* const old = b.emit(OpKind::load, type, {guard, offset}, place);
      b.emit(OpKind::store, {}, {guard, b.apply(OpKind::add, old, value), offset}, place);
    }
    done += width;
  }
}

void Scatter::emit(bool unrolls) {
  Builder& b = lanes_->builder();
  Values vectors;
  Op* in_all = lanes_->bits(steps_[0].updates[0].mask);
  Op* in_some = in_all;
  for (Step& step : steps_) {
    lay_out(step);
    const VectorAccess& first = step.updates[0];
    vectors.insert(vectors.end(),
                   {step.terms != nullptr ? first.offsets : first.value, first.offsets});
    for (const VectorAccess& update : step.updates) {
      in_all = b.both(in_all, lanes_->bits(update.mask));
      in_some = b.apply(OpKind::bit_or, in_some, lanes_->bits(update.mask));
    }
  }
  const auto run = [&](Op* bits, bool is_guarded) {
    const auto run_lane = [&](const Values& scalars, Op* lane) {
      for (size_t k = 0; k < steps_.size(); ++k)
        run_step(steps_[k], scalars[2 * k], scalars[2 * k + 1], lane, is_guarded);
    };
    lanes_->for_each(bits, vectors, run_lane, unrolls);
  };
  run(in_all, false);
  run(b.apply(OpKind::sub, in_some, in_all), true);
}

}  // namespace taichi::passes
