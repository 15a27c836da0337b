#include "taichi/passes/dependence.h"

#include "taichi/ir/simplify.h"
#include "taichi/passes/cost.h"

namespace taichi::passes {
namespace {

using namespace ir;

constexpr int kMaxAffineOps = 32;
constexpr Wide kMaxFactor = 1 << 24;

// Casts and sums wrap around, so a form only gives its index modulo this.
constexpr Wide kModulus = Wide{1} << 32;

bool contains_congruent(const Range& range, Wide value) {
  return ((value - range.low) % kModulus + kModulus) % kModulus <= range.high - range.low;
}

Wide magnitude(Wide value) { return value < 0 ? -value : value; }
Range scaled(const Op* value, Wide factor) { return value->range * Range{factor, factor}; }

// Parts that never meet, as `x[t, ...]` and `x[t + 1, ...]` do not. Empty if there are none.
std::map<int64_t, Accesses> split_into_slices(const Accesses& accesses, const Block& body) {
  for (size_t axis = 0; axis < accesses[0]->indices().size(); ++axis) {
    const Op* const base = split_constant(accesses[0]->indices()[axis]).base;
    std::map<int64_t, Accesses> slices;
    const bool is_fixed = std::ranges::all_of(accesses, [&](const Op* access) {
      const Displaced index = split_constant(access->indices()[axis]);
      slices[index.displacement].push_back(access);
      return index.base == base && (base == nullptr || !base->is_inside(body));
    });
    if (is_fixed && slices.size() > 1) return slices;
  }
  return {};
}

}  // namespace

Wide Dependence::Affine::coefficient(const Op* value) const {
  const auto term = terms.find(value);
  return term == terms.end() ? 0 : term->second;
}

void Dependence::Affine::add(const Op* value, Wide factor, int& budget) {
  if (value->is_constant()) {
    constant = static_cast<int32_t>(constant + factor * value->integer());
    return;
  }
  if (--budget > 0 && value->is_pure() && !value->operands.empty() && value->type.bits() >= 32) {
    const Op* const x = value->operands.front();
    const Op* const y = value->operands.back();
    if (value->kind == OpKind::add || value->kind == OpKind::sub) {
      add(x, factor, budget);
      add(y, value->kind == OpKind::add ? factor : -factor, budget);
      return;
    }
    Wide scale = 0;
    if (value->kind == OpKind::neg) scale = -1;
    if (value->kind == OpKind::mul && y->is_constant()) scale = static_cast<int32_t>(y->imm);
    if (value->kind == OpKind::cast && x->type.is_integer() && x->type.bits() >= 32) scale = 1;
    if (scale != 0 && magnitude(factor * scale) <= kMaxFactor) {
      add(x, factor * scale, budget);
      return;
    }
  }
  terms[value] += factor;
}

Dependence::Dependence(const Function& task, const Op& loop, Lengths lengths)
    : body_(loop.body()),
      lengths_(lengths),
      same_in_row_(task.op_count()),
      from_data_(task.op_count()) {
  for (const Op* index : body_.params) same_in_row_[index->id] = index != body_.params.back();
  walk(body_, [&](const Op& op) {
    same_in_row_[op.id] = op.is_pure() && std::ranges::all_of(op.operands, [&](const Op* operand) {
                            return !operand->is_inside(body_) || same_in_row_[operand->id];
                          });
  });
  mark_data(task.body());
}

void Dependence::mark_data(const Block& block) {
  const auto is_marked = [&](const Op* value) -> bool { return from_data_[value->id]; };
  for (const Op* op : block.ops) {
    bool is_data = std::ranges::any_of(op->operands, is_marked);
    is_data |= op->is_access() && op->buffer->storage != Storage::local;
    for (const Block* inner : op->blocks) {
      mark_data(*inner);
      is_data |= std::ranges::any_of(inner->yields, is_marked);
    }
    from_data_[op->id] = is_data;
    for (const Op* result : op->results) from_data_[result->id] = is_data;
  }
}

bool Dependence::comes_from_data(const Op& access) const {
  return std::ranges::any_of(access.indices(),
                             [&](const Op* index) -> bool { return from_data_[index->id]; });
}

const Dependence::Affine& Dependence::affine(const Op* index) {
  const auto [entry, is_new] = forms_.try_emplace(index);
  int budget = kMaxAffineOps;
  if (is_new) entry->second.add(index, 1, budget);
  return entry->second;
}

// Marks the loop axes along which a step moves this buffer axis past all that an iteration reaches.
void Dependence::mark_separated_axes(const Accesses& accesses, size_t axis,
                                     std::vector<bool>& separated) {
  const Affine& first = affine(accesses[0]->indices()[axis]);
  const auto is_shared = [&](const Op* value) {
    return !value->is_inside(body_) || value->owner == body_.owner;
  };
  std::optional<Range> spread;
  for (const Op* access : accesses) {
    const Affine& form = affine(access->indices()[axis]);
    Range own{form.constant, form.constant};
    for (const auto& [value, factor] : first.terms) {
      if (is_shared(value) && form.coefficient(value) != factor) return;
    }
    for (const auto& [value, factor] : form.terms) {
      if (is_shared(value) && first.coefficient(value) != factor) return;
      if (!is_shared(value)) own = own + scaled(value, factor);
    }
    spread = spread ? spread->join(own) : own;
  }

  std::multimap<Wide, size_t> steps;  // As digits of a number: each must clear all smaller ones.
  for (size_t k = 0; k < body_.params.size(); ++k) {
    if (const Wide step = magnitude(first.coefficient(body_.params[k]))) steps.emplace(step, k);
  }
  // On its way around, an index leaves the bounds. That is reported if every iteration writes.
  const auto always_writes = [&](const Op* op) { return op->is_write() && op->block == &body_; };
  const bool is_trusted =
      lengths_ == Lengths::trusted || std::ranges::any_of(accesses, always_writes);
  Wide reach = spread ? spread->high - spread->low : 0;
  for (const auto& [step, k] : steps) {
    if (step <= reach) return;
    const Range& range = body_.params[k]->range;
    reach += step * (range.high - range.low);
    if (reach >= kModulus && (!is_trusted || constant_trips(*body_.owner, k))) return;
  }
  for (const auto& step : steps) separated[step.second] = true;
}

bool Dependence::is_private(const Accesses& accesses) {
  const Buffer* const buffer = accesses[0]->buffer;
  if (std::ranges::any_of(accesses, [&](const Op* op) { return op->buffer != buffer; }))
    return false;
  if (const auto slices = split_into_slices(accesses, body_); !slices.empty()) {
    return std::ranges::all_of(slices, [&](const auto& slice) {
      return std::ranges::none_of(slice.second, &Op::is_write) || is_private(slice.second);
    });
  }
  std::vector<bool> separated;
  for (const Op* index : body_.params) separated.push_back(index->range.low == index->range.high);
  for (size_t axis = 0; axis < buffer->axes.size(); ++axis) {
    mark_separated_axes(accesses, axis, separated);
  }
  return std::ranges::all_of(separated, std::identity());
}

bool Dependence::lanes_stay_apart(const Op& a, const Op& b) {
  if (a.buffer != b.buffer) return false;
  // The lanes of a sparse loop run through a block along all its axes.
  if (body_.owner->buffer != nullptr) return is_private({&a, &b});
  const Op* const lane = body_.params.back();
  const auto is_shared = [&](const Op* value) {
    return value == lane || !value->is_inside(body_) || same_in_row_[value->id];
  };
  for (size_t axis = 0; axis < a.indices().size(); ++axis) {
    const Affine& first = affine(a.indices()[axis]);
    const Affine& second = affine(b.indices()[axis]);
    Range gap{first.constant - second.constant, first.constant - second.constant};
    for (const auto& [value, factor] : first.terms) {
      gap = gap + scaled(value, factor - (is_shared(value) ? second.coefficient(value) : 0));
    }
    for (const auto& [value, factor] : second.terms) {
      if (!is_shared(value) || !first.terms.contains(value)) gap = gap - scaled(value, factor);
    }
    // `gap` is the distance within one lane. The other lane must not be able to make it up.
    bool apart = true;
    for (int distance = 1 - ir::kMaxLanes; distance < ir::kMaxLanes; ++distance) {
      if (distance != 0 && contains_congruent(gap, distance * second.coefficient(lane)))
        apart = false;
    }
    if (apart) return true;
  }
  return false;
}

bool Dependence::is_irregular(const Op& access) {
  return std::ranges::any_of(access.indices(), [&](const Op* index) {
    return std::ranges::any_of(affine(index).terms, [&](const auto& term) {
      const Op* const value = term.first;
      return value->is_inside(body_) && !same_in_row_[value->id] && value != body_.params.back();
    });
  });
}

}  // namespace taichi::passes
