// Numbers the vectors of a parallel loop row by row, and runs those from `chunk #0` to `chunk #1`.
//
//   parallel i, j { ... }    becomes    for row in the chunk's rows {
//                                         i = ...row...
//                                         parallel j in the chunk's part of the row { ... }
//                                       }
//
// The task then yields the numbers of vectors and of iterations in the whole loop, followed by the
// chunk's share of each reduction. So the runtime learns the size of the loop by running an empty
// chunk.
//
// A row may be cut into edges and an interior. That has a copy of the body of its own, which needs
// neither a mask for the end of the row nor the tests that interior.h knows about.
#include "taichi/passes/simd/chunk_loop.h"

#include <utility>

#include "taichi/passes/cost.h"
#include "taichi/passes/rewriter.h"
#include "taichi/passes/simd/interior.h"

namespace taichi::passes {
namespace {

using enum OpKind;

// Counts stop here instead of wrapping around. No loop gets that far in years.
constexpr int64_t kMaxCount = int64_t{1} << 56;
// A dearer body is not copied just to spare its whole vectors the mask.
constexpr double kMaxCopiedCost = 60;

class Chunker : public Rewriter {
 public:
  explicit Chunker(const Task& task)
      : Rewriter(task.function), lanes_(task.lanes), is_fixed_(source_.op_count()) {
    const Op* const loop = task.loop();
    if (loop == nullptr || lanes_ == 1) return;
    if (task.kind == TaskKind::plain) interior_ = find_interior(source_, *loop, lanes_);
    for (const Op* op : interior_.fixed) is_fixed_[op->id] = true;
    cuts_rows_ = !interior_.outcomes.empty() ||
                 (task.ragged && estimate_cost(loop->body()) <= kMaxCopiedCost);
  }

  Function chunk_task() {
    size_ = {b_.zero(Scalar::i64), b_.zero(Scalar::i64)};
    Values yields = rewrite_block(source_.body());
    yields.insert(yields.begin(), size_.begin(), size_.end());
    return finish(yields);
  }

 private:
  void visit(const Op& op) override {
    if (op.kind == parallel) {
      chunk_rows(op);
    } else if (!is_fixed_[op.id]) {
      is_in_interior_ ? copy_for_interior(op) : copy(op);
    }
  }

  void copy_for_interior(const Op& op) {
    if (const auto found = interior_.outcomes.find(&op); found != interior_.outcomes.end()) {
      const auto [value, constant] = found->second;
      set(&op, value == nullptr ? b_.integer(op.type, constant)
                                : b_.apply_constant(add, get(value), constant));
    } else if (op.kind == read && !get(op.indices()[0])->is_inside(b_.block_at(row_depth_))) {
      // It could be hoisted, and then run without its guard although the interior is empty.
      set(&op, b_.emit(load, op.type, get(op.operands), attributes_of(op)));
    } else {
      copy(op);
    }
  }

  Op* at_least_zero(Op* x) { return b_.apply_constant(max, x, 0); }

  Op* divide_up(Op* x, Op* y) {
    return b_.apply(div, b_.apply_constant(add, b_.apply(add, x, y), -1), y);
  }

  Op* advance(Op* begin, Op* steps) {
    return b_.apply(add, begin, b_.cast(steps, begin->type.scalar));
  }

  Op* length_of(Op* begin, Op* end) {
    Op* const distance = b_.apply(sub, b_.cast(end, Scalar::i64), b_.cast(begin, Scalar::i64));
    if (begin->type == Scalar::i32) return at_least_zero(distance);
    Op* const capped =
        b_.cast(b_.apply_constant(min, b_.cast(distance, Scalar::u64), kMaxCount), Scalar::i64);
    return b_.select(b_.apply(lt, begin, end), capped, b_.zero(Scalar::i64));
  }

  Op* product(Op* x, Op* y) {
    Op* const exact = b_.apply(mul, x, y);
    if ((x->range * y->range).high <= kMaxCount) return exact;
    Op* const rough = b_.apply(mul, b_.cast(x, Scalar::f64), b_.cast(y, Scalar::f64));
    return b_.select(b_.apply_constant(lt, rough, kMaxCount), exact,
                     b_.integer(Scalar::i64, kMaxCount));
  }

  void chunk_rows(const Op& loop) {
    const Values bounds = get(loop.operands);
    Values lengths;
    for (size_t k = 0; k < bounds.size(); k += 2) {
      lengths.push_back(length_of(bounds[k], bounds[k + 1]));
    }
    Op* const per_row = divide_up(lengths.back(), b_.integer(Scalar::i64, lanes_));
    Op* rows = b_.integer(Scalar::i64, 1);
    for (size_t k = 0; k + 1 < lengths.size(); ++k) rows = product(rows, lengths[k]);
    size_ = {product(rows, per_row), product(rows, lengths.back())};

    Op* const begin = at_least_zero(b_.emit(chunk, Scalar::i64, {}, {.imm = 0}));
    Op* const end = at_least_zero(b_.emit(chunk, Scalar::i64, {}, {.imm = 1}));
    if (lengths.size() == 1) {
      set(loop.results, run_row(loop, begin, end, lengths.back()));
      return;
    }

    Values operands = identities(loop);
    operands.insert(operands.begin(), {b_.apply(div, begin, per_row), divide_up(end, per_row)});
    const Values params = b_.open(for_, operands);
    Op* rest = params[0];
    for (size_t k = lengths.size() - 1; k-- > 0;) {
      set(loop.body().params[k],
          advance(bounds[2 * k], k == 0 ? rest : b_.apply(rem, rest, lengths[k])));
      rest = b_.apply(div, rest, lengths[k]);
    }
    Op* const start = b_.apply(mul, params[0], per_row);
    const Values totals = run_row(loop, at_least_zero(b_.apply(sub, begin, start)),
                                  b_.apply(sub, end, start), lengths.back());
    Values yields = combine(loop, {params.begin() + 1, params.end()}, totals);
    yields.insert(yields.begin(), b_.boolean(true));
    set(loop.results, b_.close(yields));
  }

  // `begin` and `end` count vectors from the start of the row.
  Values run_row(const Op& loop, Op* begin, Op* end, Op* length) {
    Op* const origin = get(loop.operands.end()[-2]);
    Op* const first = advance(origin, b_.apply_constant(mul, begin, lanes_));
    Op* const last = advance(origin, b_.apply(min, b_.apply_constant(mul, end, lanes_), length));
    if (!cuts_rows_) return run_part(loop, first, last);

    for (const Op* op : interior_.fixed) copy(*op);
    const Values inside = find_limits(loop, first, last);
    const auto run_edge = [&](Op* from, Op* to) {
      return b_.branch(
          b_.apply(lt, from, to), [&] { return run_part(loop, from, to); },
          [&] { return identities(loop); });
    };
    if (inside[0] == first) {
      const Values totals = run_interior(loop, first, inside[1]);
      return combine(loop, totals, run_edge(inside[1], last));
    }
    // The two edges share their code.
    Values operands = identities(loop);
    operands.insert(operands.begin(), {b_.zero(Scalar::i32), b_.integer(Scalar::i32, 2)});
    const Values params = b_.open(for_, operands, {.imm = ir::kBounded});
    Op* const leads = b_.apply_constant(eq, params[0], 0);
    const Values edge =
        run_edge(b_.select(leads, first, inside[1]), b_.select(leads, inside[0], last));
    Values yields = combine(loop, combine(loop, {params.begin() + 1, params.end()}, edge),
                            b_.branch(
                                leads, [&] { return run_interior(loop, inside[0], inside[1]); },
                                [&] { return identities(loop); }));
    yields.insert(yields.begin(), b_.boolean(true));
    return b_.close(yields);
  }

  Values run_part(const Op& loop, Op* first, Op* last) {
    const ir::Attributes attributes{.imm = is_in_interior_ ? kWholeVectors : 0};
    set(loop.body().params.back(), b_.open(parallel, {first, last}, attributes)[0]);
    row_depth_ = b_.depth();
    std::vector<OpKind> combiners;
    for (const Op* result : loop.results) combiners.push_back(result->combiner);
    return b_.close(rewrite_block(loop.body()), combiners);
  }

  Values run_interior(const Op& loop, Op* first, Op* last) {
    Values general;
    for (const Op* test : interior_.tests) general.push_back(get(test));
    for (const Op* test : interior_.tests) copy_for_interior(*test);
    is_in_interior_ = true;
    Values totals = run_part(loop, first, last);
    is_in_interior_ = false;
    for (size_t k = 0; k < general.size(); ++k) set(interior_.tests[k], general[k]);
    return totals;
  }

  // Where the interior begins and ends: at whole vectors from `first`.
  Values find_limits(const Op& loop, Op* first, Op* last) {
    Op* const zero = b_.zero(first->type);
    set(loop.body().params.back(), zero);  // Which leaves the fixed part of each index.
    for (const Op* op : interior_.indices)
      op->kind == param ? set(op, zero) : copy_for_interior(*op);

    Values lows;
    Values highs;
    Values tests{b_.boolean(true)};
    for (const Op* test : interior_.tests) {
      const auto found = interior_.outcomes.find(test);
      if (found == interior_.outcomes.end() || info(test->kind).typing != ir::Typing::compare)
        continue;
      tests.push_back(found->second.constant != 0 ? get(test) : b_.negate(get(test)));
    }
    for (const auto& [index, moves, slack, low, high] : interior_.assumptions) {
      const auto room = [&](const Assumption::Limit& limit, ir::Wide taken) {
        Op* const end = limit.value != nullptr ? widen(get(limit.value)) : b_.zero(Scalar::i64);
        return b_.apply_constant(add, b_.apply(sub, end, widen(get(index))),
                                 limit.constant - taken);
      };
      // An index must not wrap around, either.
      Op* const from = room(low.value_or(Assumption::Limit{nullptr, INT32_MIN}), slack.low);
      Op* const to = room(high.value_or(Assumption::Limit{nullptr, int64_t{1} << 31}), slack.high);
      if (moves) lows.push_back(from);
      if (moves) highs.push_back(to);
      if (!moves) tests.push_back(b_.apply_constant(le, from, 0));
      if (!moves) tests.push_back(b_.apply(lt, b_.zero(Scalar::i64), to));
    }
    // No row starts before its loop does.
    const ir::Wide origin = loop.operands.end()[-2]->range.low;
    std::erase_if(lows, [&](const Op* low) { return low->range.high <= origin; });
    const auto in_vectors = [&](Op* from, Op* to, int rounding) {
      Op* const distance = at_least_zero(b_.apply(sub, to, from));
      return b_.apply(
          add, from,
          b_.apply_constant(bit_and, b_.apply_constant(add, distance, rounding), -lanes_));
    };
    Op* start = widen(first);
    if (!lows.empty())
      start = b_.apply(min, in_vectors(start, fold(max, lows), lanes_ - 1), widen(last));
    highs.push_back(widen(last));
    Op* const stop = b_.select(fold(bit_and, tests), in_vectors(start, fold(min, highs), 0), start);
    return {lows.empty() ? first : b_.cast(start, first->type.scalar),
            b_.cast(stop, first->type.scalar)};
  }

  // The outermost go first, so that their part is hoisted.
  Op* fold(OpKind kind, Values values) {
    std::ranges::sort(values, {},
                      [](Op* x) { return std::tuple(!x->is_constant(), x->block->depth, x->id); });
    Op* result = values[0];
    for (Op* value : values) result = b_.apply(kind, result, value);
    return result;
  }

  Op* widen(Op* x) { return b_.cast(x, Scalar::i64); }

  Values identities(const Op& loop) {
    Values values;
    for (const Op* result : loop.results)
      values.push_back(b_.identity(result->combiner, result->type));
    return values;
  }

  Values combine(const Op& loop, Values totals, const Values& more) {
    for (size_t k = 0; k < totals.size(); ++k)
      totals[k] = b_.apply(loop.results[k]->combiner, totals[k], more[k]);
    return totals;
  }

  int lanes_;
  Values size_;
  Interior interior_;
  std::vector<bool> is_fixed_;
  bool cuts_rows_ = false;
  bool is_in_interior_ = false;
  int row_depth_ = 0;
};

}  // namespace

void chunk_loop(Task& task) {
  if (task.parallel) task.function = Chunker(task).chunk_task();
}

}  // namespace taichi::passes
