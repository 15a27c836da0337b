// Each search has a budget of ops to look at, as an expression's tree can be far larger than its
// graph.
#include "taichi/passes/extremes.h"

#include <algorithm>

namespace taichi::passes {
namespace {

using namespace ir;
using enum OpKind;

constexpr int kBudget = 64;

// Rounding keeps the order of floats, so these casts do not hide which of two is greater.
bool keeps_order(const Op& op) {
  return op.kind == cast && op.type.is_float() && op.operands[0]->type.is_float();
}

}  // namespace

Extremes::Extremes(const Op& loop) : body_(loop.body()) {
  const bool hidden = has_hidden_writes(body_);
  walk(body_, [&](const Op& op) {
    if (op.is_access() && (op.is_write() || hidden || op.buffer->overlaps >= 0))
      written_.insert(op.buffer);
  });
  int writes = 0;
  count_writes(body_, writes);
}

void Extremes::count_writes(const Block& block, int& writes) {
  for (const Op* op : block.ops) {
    if (op->is_access()) writes_before_[op] = writes;
    // A loop's later writes come before its next trip.
    writes += op->is_loop() || (op->effect() == Effect::writes && op->kind != check) ? 1 : 0;
    for (const Block* inner : op->blocks) count_writes(*inner, writes);
  }
}

bool Extremes::same_value(const Op& a, const Op& b) const {
  int budget = kBudget;
  return same_value(a, b, budget);
}

bool Extremes::same_value(const Op& a, const Op& b, int& budget) const {
  if (&a == &b) return true;
  if (a.kind != b.kind || a.type != b.type || a.imm != b.imm || a.buffer != b.buffer) return false;
  const bool repeatable = a.kind == load ? a.is_inside(body_) && b.is_inside(body_) &&
                                               (!written_.contains(a.buffer) ||
                                                writes_before_.at(&a) == writes_before_.at(&b))
                                         : a.is_pure() && !a.operands.empty();
  --budget;
  return repeatable && budget > 0 && same_values(a.operands, b.operands, budget);
}

bool Extremes::same_values(std::span<Op* const> a, std::span<Op* const> b, int& budget) const {
  return std::ranges::equal(a, b,
                            [&](const Op* x, const Op* y) { return same_value(*x, *y, budget); });
}

bool Extremes::is_fixed(const Op& value, int& budget) const {
  if (!value.is_inside(body_)) return true;
  const bool repeatable = value.kind == load ? !written_.contains(value.buffer)
                                             : value.is_pure() && !value.operands.empty();
  --budget;
  return repeatable && budget > 0 &&
         std::ranges::all_of(value.operands, [&](const Op* x) { return is_fixed(*x, budget); });
}

// What the store replaces, perhaps widened.
bool Extremes::is_old_value(const Op& value, const Op& store) const {
  if (keeps_order(value) && value.type.bits() >= value.operands[0]->type.bits())
    return is_old_value(*value.operands[0], store);
  int budget = kBudget;
  return value.kind == load && value.buffer == store.buffer && value.is_inside(body_) &&
         writes_before_.at(&value) == writes_before_.at(&store) &&
         same_values(value.indices(), store.indices(), budget);
}

// Whether the value is `kind` of the old one and others.
bool Extremes::reaches(const Op& value, const Op& store, OpKind kind, int& budget) const {
  const auto goes_on = [&](const Op* operand) {
    return is_old_value(*operand, store) || reaches(*operand, store, kind, budget);
  };
  const bool is_wide_enough = value.type.bits() >= store.value()->type.bits();
  --budget;
  return (value.kind == kind || keeps_order(value)) && is_wide_enough && budget > 0 &&
         std::ranges::any_of(value.operands, goes_on);
}

// Whether the test holds only if the stored value is beyond the old one.
bool Extremes::shows_gain(const Op& test, const Op& store, OpKind kind, int& budget) const {
  const auto shows = [&](const Op* part) { return shows_gain(*part, store, kind, budget); };
  if (--budget <= 0) return false;
  switch (test.kind) {
    case bit_and: return std::ranges::any_of(test.operands, shows);
    case select:
      return test.operands[2]->is_false() && (shows(test.operands[0]) || shows(test.operands[1]));
    case result: {  // Of Python's `and`.
      const Op& branch = *test.owner;
      const auto k = std::ranges::find(branch.results, &test) - branch.results.begin();
      return branch.kind == if_ && branch.blocks[1]->yields[k]->is_false() &&
             (shows(branch.operands[0]) || shows(branch.body().yields[k]));
    }
    case lt:
    case le: {
      const Op& rival = *test.operands[kind == max ? 1 : 0];
      const Op& stored = *store.value();
      return is_old_value(*test.operands[kind == max ? 0 : 1], store) &&
             (same_value(rival, stored) ||
              (keeps_order(stored) && same_value(rival, *stored.operands[0])));
    }
    default: return false;
  }
}

std::optional<OpKind> Extremes::kept_by(const Op& store) const {
  if (store.kind != OpKind::store || store.value()->type.is_bool() ||
      (store.buffer->storage != Storage::field && store.buffer->storage != Storage::array))
    return std::nullopt;
  int budget = kBudget;
  if (!std::ranges::all_of(store.indices(), [&](const Op* x) { return is_fixed(*x, budget); }))
    return std::nullopt;
  for (const OpKind kind : {min, max}) {
    budget = kBudget;
    if (reaches(*store.value(), store, kind, budget)) return kind;
    for (const Block* block = store.block; block != &body_; block = block->owner->block) {
      const Op& branch = *block->owner;
      if (branch.kind == if_ && block == &branch.body() &&
          shows_gain(*branch.operands[0], store, kind, budget))
        return kind;
    }
  }
  return std::nullopt;
}

}  // namespace taichi::passes
