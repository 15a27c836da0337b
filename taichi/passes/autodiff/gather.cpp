// The adjoint of a stencil adds to the cells around each iteration, which takes atomics. Here each
// cell instead computes what its neighbours would have sent it:
//
//   parallel 1, 9 { |i|          becomes    parallel 0, 10 { |k|
//     g[i - 1] += f(i)                        g[k] += (1 <= k + 1 < 9 ? f(k + 1) : 0)
//     g[i + 1] += h(i)                              + (1 <= k - 1 < 9 ? h(k - 1) : 0)
//     the rest                              }
//   }                                       parallel 1, 9 { |i| the rest }
//
// The body is copied for each offset, and dead code takes all that the offset does not need.
#include "taichi/passes/autodiff/gather.h"

#include <utility>

#include "taichi/ir/simplify.h"
#include "taichi/passes/autodiff/conflicts.h"
#include "taichi/passes/autodiff/twins.h"
#include "taichi/passes/check_bounds.h"

namespace taichi::passes::autodiff {
namespace {

using enum OpKind;
using Offset = std::vector<int64_t>;  // Along each axis of the loop.

constexpr size_t kMaxOffsets = 32;
constexpr size_t kMaxCopiedOps = 40'000;
constexpr int64_t kMaxReach = 64;

// If each index of the loop, plus a constant, is one index of the access.
std::optional<Offset> offset_of(const Op& access, const Op& loop) {
  Offset offset;
  for (const Op* param : loop.body().params) {
    const auto follows = [&](Op* index) { return ir::split_constant(index).base == param; };
    if (std::ranges::count_if(access.indices(), follows) != 1) return std::nullopt;
    offset.push_back(
        ir::split_constant(*std::ranges::find_if(access.indices(), follows)).displacement);
    if (std::abs(offset.back()) > kMaxReach) return std::nullopt;
  }
  return offset;
}

bool differs_each_trip(const Op* index, const Block& body) {
  if (body.owner->kind == for_ && index == body.params[0]) return true;
  if (index->kind != add && index->kind != sub) return false;
  const Op* const x = index->operands[0];
  const Op* const y = index->operands[1];
  return x->is_inside(body) != y->is_inside(body) &&
         differs_each_trip(x->is_inside(body) ? x : y, body);
}

// Whether the load sees nothing of the write, given that no other iteration shares its element.
bool comes_first(const Op& read, const Op& write) {
  if (!same_element(read, write) || write.id < read.id) return false;
  for (const Block* block = read.block; block->depth > 1; block = block->owner->block) {
    const auto differs = [&](const Op* index) { return differs_each_trip(index, *block); };
    if (block->owner->is_loop() && std::ranges::none_of(read.indices(), differs)) return false;
  }
  return true;
}

class Gatherer : public Rewriter {
 public:
  explicit Gatherer(const Function& gradient)
      : Rewriter(gradient), uses_(ir::count_uses(gradient)) {}

 private:
  bool is_sum(const Op& op) const {
    return op.kind == atomic && op.combiner == add && uses_[op.id] == 0;
  }

  // Copies of the body run before the loop itself, so no load may depend on one of its writes.
  bool can_run_early(const Op& loop, const std::vector<Accesses>& groups) const {
    const Conflicts conflicts(source_, loop);
    for (const Accesses& group : groups) {
      for (const Op* read : group) {
        if (read->kind != load && uses_[read->id] > 0) return false;
        if (read->kind != load) continue;
        const bool is_undisturbed = std::ranges::all_of(group, [&](const Op* write) {
          return !write->is_write() || always_apart(*read, *write, loop) ||
                 (!conflicts.is_shared(*read) && comes_first(*read, *write));
        });
        if (!is_undisturbed) return false;
      }
    }
    return true;
  }

  // Fills `moved_`, and gives the offsets in it.
  std::set<Offset> plan(const Op& loop) {
    moved_.clear();
    const std::vector<Accesses> groups = group_accesses(loop.body());
    std::set<Offset> all;
    for (const Accesses& group : groups) {
      std::map<const Op*, Offset> updates;
      std::set<Offset> offsets;
      for (const Op* op : group) {
        const std::optional<Offset> offset = offset_of(*op, loop);
        if (!is_sum(*op) || !offset || op->buffer->tree) continue;
        const bool commutes = std::ranges::all_of(group, [&](const Op* other) {
          return is_sum(*other) || always_apart(*op, *other, loop);
        });
        if (commutes) offsets.insert(updates[op] = *offset);
      }
      if (offsets.size() < 2) continue;
      moved_.merge(updates);
      all.merge(offsets);
    }
    size_t size = 0;
    ir::walk(loop.body(), [&](const Op&) { ++size; });
    if (all.empty() || all.size() > kMaxOffsets || all.size() * size > kMaxCopiedOps ||
        !can_run_early(loop, groups)) {
      moved_.clear();
      all.clear();
    }
    return all;
  }

  void visit(const Op& op) override {
    if (op.kind == parallel && op.buffer == nullptr) {
      if (const std::set<Offset> offsets = plan(op); !offsets.empty()) gather(op, offsets);
    }
    const auto moved = moved_.find(&op);
    if (offset_ == nullptr) {
      if (moved == moved_.end()) copy(op);
    } else if (moved != moved_.end()) {
      if (moved->second == *offset_) receive(op);
    } else {
      if (op.kind == declare) own_.insert(op.buffer);
      if (op.effect() != ir::Effect::writes || own_.contains(op.buffer)) copy(op);
    }
  }

  // Sums up in a variable, unless an inner loop or the data pick the element.
  void receive(const Op& update) {
    Values indices = get(update.indices());
    if (std::ranges::any_of(indices, [](const Op* index) {
          return index->block->depth > 0 &&
                 (index->kind != param || index->owner->kind != parallel);
        })) {
      copy(update);
      return;
    }
    const Buffer* const target = get(update.buffer);
    auto sum = std::ranges::find_if(sums_, [&](const Sum& other) {
      return other.target == target && other.indices == indices;
    });
    if (sum == sums_.end()) {
      const Buffer* const variable = b_.declare(Buffer::local(target->type), 1);
      sum = sums_.insert(sum, {target, std::move(indices), variable});
    }
    b_.emit(atomic, update.type, {b_.boolean(true), get(update.value())},
            {.buffer = sum->variable, .combiner = add});
  }

  void gather(const Op& loop, const std::set<Offset>& offsets) {
    const Values bounds = get(loop.operands);
    const size_t axes = loop.body().params.size();
    Values wider;
    for (size_t k = 0; k < axes; ++k) {
      const auto [low, high] =
          std::ranges::minmax(offsets, {}, [&](const Offset& offset) { return offset[k]; });
      wider.push_back(b_.apply_constant(add, bounds[2 * k], low[k]));
      wider.push_back(b_.apply_constant(add, bounds[2 * k + 1], high[k]));
    }
    const Values cell = b_.open(parallel, wider, attributes_of(loop));
    for (const Offset& offset : offsets) {
      Op* exists = b_.boolean(true);
      for (size_t k = 0; k < axes; ++k) {
        Op* const sender = b_.apply_constant(sub, cell[k], offset[k]);
        exists = b_.both(exists, b_.both(b_.apply(le, bounds[2 * k], sender),
                                         b_.apply(lt, sender, bounds[2 * k + 1])));
        set(loop.body().params[k], sender);
      }
      offset_ = &offset;
      b_.branch(exists, [&] { return rewrite_block(loop.body()); }, [] { return Values{}; });
    }
    offset_ = nullptr;
    for (const Sum& sum : std::exchange(sums_, {})) {
      Values operands{b_.boolean(true), b_.load(sum.variable)};
      operands.insert(operands.end(), sum.indices.begin(), sum.indices.end());
      b_.emit(atomic, sum.target->type, operands, {.buffer = sum.target, .combiner = add});
    }
    b_.close({});
  }

  struct Sum {
    const Buffer* target;
    Values indices;
    const Buffer* variable;
  };

  std::vector<int> uses_;
  std::map<const Op*, Offset> moved_;  // The updates that leave the current loop.
  const Offset* offset_ = nullptr;     // That the body is being copied for.
  std::set<const Buffer*> own_;        // The body's variables.
  std::vector<Sum> sums_;
};

}  // namespace

// What a stencil read from outside its field was zero, so what it sends there is dropped.
Function gather_stencils(const Function& gradient) {
  return check_bounds(Gatherer(gradient).run(), {.report_writes = false});
}

}  // namespace taichi::passes::autodiff
