// Finds the places that a parallel loop only folds values into.
//
//   parallel { atomic<add> @0[], %x }    becomes    %sum<add> = parallel { yield %x }
//                                                   atomic<add> @0[], %sum
//
// The place must be fixed for the whole loop, and each use must be `p op= x`, `p = p op x` or
// `if x < p: p = x`, with one op. The uses are pointed at a local that starts each iteration as the
// op's identity, and the next promote_locals does the rest. A minimum or a maximum that cannot go
// this way, as the loop does more with its place, is kept by an atomic instead.
#include "taichi/passes/find_reductions.h"

#include <cmath>
#include <map>
#include <memory>

#include "taichi/passes/accesses.h"
#include "taichi/passes/extremes.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

using enum OpKind;

constexpr size_t kMaxReductions = 128;  // In one loop. The rest stay atomic.
constexpr int kMaxChain = 16;           // Terms in `p = p + a + b + ...`.

struct Place {
  Accesses accesses;
  OpKind combiner;
};

// Unlike `min`, `if x < p: p = x` never replaces a NaN.
bool compares_floats(const Place& place) {
  const auto is_comparison = [](const Op* first, const Op* next) {
    return first->kind == load && first->block != next->block;
  };
  return Type(place.accesses[0]->buffer->type).is_float() &&
         std::ranges::adjacent_find(place.accesses, is_comparison) != place.accesses.end();
}

class ReductionFinder : public Rewriter {
 public:
  explicit ReductionFinder(const Function& kernel)
      : Rewriter(kernel), uses_(ir::count_uses(kernel)), accumulators_(kernel.op_count()) {}

 private:
  // Whether `value` is `old` combined with other terms, and goes nowhere else on the way.
  bool folds_in(const Op& value, const Op& old, OpKind combiner, int depth = 0) const {
    if (uses_[value.id] != 1 || depth > kMaxChain) return false;
    if (&value == &old) return true;
    if (value.kind != combiner && !(value.kind == sub && combiner == add)) return false;
    return folds_in(*value.operands[0], old, combiner, depth + 1) ||
           (value.kind != sub && folds_in(*value.operands[1], old, combiner, depth + 1));
  }

  // The op by which a load and the store after it update their place.
  std::optional<OpKind> combiner_of(const Op& old, const Op& write) const {
    if (old.kind != load || write.kind != store) return std::nullopt;
    const Op& value = *write.value();
    if (write.block == old.block) {
      const OpKind kind = value.kind == sub ? add : value.kind;
      const bool combines =
          ir::info(kind).commutative && ir::info(kind).typing != ir::Typing::compare;
      return combines && folds_in(value, old, kind) ? std::optional(kind) : std::nullopt;
    }
    const Op& branch = *write.block->owner;
    if (branch.kind != if_ || branch.block != old.block || !branch.results.empty())
      return std::nullopt;
    const auto is_bystander = [&](const Op* op) {
      const bool checks_write = op->kind == check && !op->guard()->is_constant() &&
                                op->imm == static_cast<int>(ir::Fault::stray_write);
      return op == &write || checks_write || op->effect() <= ir::Effect::reads;
    };
    if (!std::ranges::all_of(branch.body().ops, is_bystander) || !branch.blocks[1]->ops.empty())
      return std::nullopt;
    const Op& test = *branch.operands[0];
    if ((test.kind != lt && test.kind != le) || uses_[test.id] != 1 || uses_[old.id] != 1) {
      return std::nullopt;
    }
    if (test.operands[1] == &old && extremes_->same_value(*test.operands[0], value)) return min;
    if (test.operands[0] == &old && extremes_->same_value(*test.operands[1], value)) return max;
    return std::nullopt;
  }

  bool is_blind_update(const Op& op) const { return op.kind == atomic && uses_[op.id] == 0; }

  std::optional<OpKind> common_combiner(const Accesses& accesses) const {
    std::optional<OpKind> common;
    for (size_t k = 0; k < accesses.size(); ++k) {
      std::optional<OpKind> combiner;
      if (accesses[k]->guard() != accesses[0]->guard()) return std::nullopt;
      if (is_blind_update(*accesses[k])) {
        combiner = accesses[k]->combiner;
      } else if (k + 1 < accesses.size()) {
        combiner = combiner_of(*accesses[k], *accesses[k + 1]);
        ++k;
      }
      if (!combiner || (common && common != combiner)) return std::nullopt;
      common = combiner;
    }
    return common;
  }

  void find_places(const Op& loop, const Accesses& group, std::vector<Place>& places) const {
    const auto is_fixed = [&](const Op* value) { return !value->is_inside(loop.body()); };
    std::map<std::vector<int>, Accesses> by_element;
    for (const Op* op : group) {
      if (!is_fixed(op->guard()) || !std::ranges::all_of(op->indices(), is_fixed)) continue;
      std::vector<int> element{op->buffer->id};
      for (const Op* index : op->indices()) element.push_back(index->id);
      by_element[element].push_back(op);
    }
    for (const auto& entry : by_element) {
      const Op& first = *entry.second[0];
      const std::optional<OpKind> combiner = common_combiner(entry.second);
      if (!combiner || places.size() >= kMaxReductions) continue;
      const bool undisturbed = std::ranges::all_of(group, [&](const Op* other) {
        const bool commutes = is_blind_update(*other) && other->combiner == *combiner &&
                              other->buffer->type == first.buffer->type;
        return commutes || distinct_elements(first, *other) ||
               (same_element(first, *other) && other->guard() == first.guard());
      });
      if (undisturbed) places.push_back({entry.second, *combiner});
    }
  }

  // Whether iterations read what others assign to a kernel variable. Atomics that hand out numbers
  // are meant to run in parallel.
  static bool is_carried(const Op& loop, Accesses rest, const std::vector<Place>& places) {
    if (rest[0]->buffer->storage != ir::Storage::local) return false;
    for (const Place& place : places) {
      std::erase_if(rest, [&](const Op* op) { return same_element(*op, *place.accesses[0]); });
    }
    return std::ranges::any_of(rest, [&](const Op* write) {
      return write->is_write() && std::ranges::any_of(rest, [&](const Op* other) {
               return other->kind != write->kind && !distinct_elements(*write, *other, &loop);
             });
    });
  }

  void visit(const Op& op) override {
    if (op.kind == parallel) {
      extremes_ = std::make_unique<Extremes>(op);
      visit_parallel(op);
      extremes_.reset();
    } else if (const Buffer* accumulator = accumulators_[op.id]) {
      Values operands{b_.boolean(true)};
      if (op.is_write()) operands.push_back(get(op.value()));
      set(&op,
          b_.emit(op.kind, op.type, operands, {.buffer = accumulator, .combiner = op.combiner}));
    } else if (const auto kind = extremes_ ? extremes_->kept_by(op) : std::nullopt) {
      ir::Attributes attributes = attributes_of(op);
      attributes.combiner = *kind;
      b_.emit(atomic, op.value()->type, get(op.operands), attributes);
    } else {
      copy(op);
    }
  }

  void visit_parallel(const Op& loop) {
    std::vector<Place> places;
    const bool calls = ir::makes_calls(loop.body());
    const std::vector<Accesses> groups = group_accesses(loop.body());
    ir::Attributes attributes = attributes_of(loop);
    for (const Accesses& group : groups) {
      // An update after the loop would activate a sparse cell even if no iteration had.
      const Buffer& buffer = *group[0]->buffer;
      if (buffer.storage == ir::Storage::local ||
          !(calls || buffer.tree || buffer.storage == ir::Storage::block)) {
        find_places(loop, group, places);
      }
      if (!is_carried(loop, group, places)) continue;
      if (loop.buffer == nullptr) {
        extremes_.reset();
        serialize(loop);
        return;
      }
      attributes.imm = ir::kOneThread;  // Only a parallel loop can walk a list of cells.
    }

    set(loop.body().params, b_.open(parallel, get(loop.operands), attributes));
    std::vector<OpKind> combiners;
    for (const Place& place : places) {
      const Scalar type = place.accesses[0]->buffer->type;
      const Buffer* const accumulator = b_.declare(Buffer::local(type));
      const double infinity = place.combiner == min ? HUGE_VAL : -HUGE_VAL;
      Op* const start =
          compares_floats(place) ? b_.real(type, infinity) : b_.identity(place.combiner, type);
      // A place out of bounds reads as zero, which decides whether a write is reported.
      b_.store(accumulator, b_.select(get(place.accesses[0]->guard()), start, b_.zero(type)));
      for (const Op* access : place.accesses) accumulators_[access->id] = accumulator;
      combiners.push_back(place.combiner);
    }
    rewrite_block(loop.body());
    Values terms;
    for (const Place& place : places)
      terms.push_back(b_.load(accumulators_[place.accesses[0]->id]));
    const Values totals = b_.close(terms, combiners);

    for (size_t k = 0; k < places.size(); ++k) {
      const Op& access = *places[k].accesses[0];
      Values operands = get(access.indices());
      operands.insert(operands.begin(), get(access.guard()));
      if (compares_floats(places[k])) {
        Op* const old = b_.emit(load, totals[k]->type, operands, {.buffer = get(access.buffer)});
        operands[0] = b_.both(operands[0], b_.apply(eq, old, old));
      }
      operands.insert(operands.begin() + 1, totals[k]);
      b_.emit(atomic, totals[k]->type, operands,
              {.buffer = get(access.buffer), .combiner = combiners[k], .site = access.site});
    }
  }

  void serialize(const Op& loop) {
    const Values bounds = get(loop.operands);
    const Values& indices = loop.body().params;
    for (size_t k = 0; k < indices.size(); ++k) {
      set(indices[k], b_.open(for_, {bounds[2 * k], bounds[2 * k + 1]})[0]);
    }
    rewrite_block(loop.body());
    for (size_t k = 0; k < indices.size(); ++k) b_.close({b_.boolean(true)});
  }

  std::vector<int> uses_;
  std::unique_ptr<Extremes> extremes_;       // Of the current parallel loop.
  std::vector<const Buffer*> accumulators_;  // For each access that is part of a reduction.
};

}  // namespace

Function find_reductions(const Function& kernel) { return ReductionFinder(kernel).run(); }

}  // namespace taichi::passes
