// Bounds checks, boundary conditions, clamps and wraps all compare an index with a limit:
//
//   parallel 0, 100 { |j|              for 1 <= j < 99, is    parallel { |j|
//     y[j] = x[max(j - 1, 0)]                                   y[j] = x[j - 1] + x[j + 1]
//          + (j + 1 < 100 ? x[j + 1] : 0)                     }
//   }
//
// Which way a test usually goes is a guess. A wrong one only makes the interior small.
#include "taichi/passes/simd/interior.h"

#include <ranges>

#include "taichi/ir/simplify.h"
#include "taichi/passes/cost.h"

namespace taichi::passes {
namespace {

using namespace ir;
using enum OpKind;
using Limit = Assumption::Limit;

constexpr Wide kEdge = 8;  // A limit this near to an end of an axis is a boundary.
constexpr int kMinVectorsInRow = 3;
constexpr int kMaxOps = 1000;
constexpr int kMaxOpsForEachGain = 16;

// An i32 that is a loop's index or nothing, plus a fixed value, plus indices of inner loops.
struct Form {
  std::optional<size_t> axis;
  Wide shift = 0;  // The constant part of the fixed value.
  Range slack;
};

enum class Side : uint8_t { unknown, below, above };

class Finder {
 public:
  Finder(const Function& task, const Op& loop, int lanes)
      : loop_(loop), row_(loop.body().params.size() - 1), facts_(task.op_count()) {
    has_long_rows_ = constant_trips(loop, row_).value_or(INT64_MAX) >= kMinVectorsInRow * lanes;
    for (const Op* op : loop.block->ops) {
      if (op == &loop) break;
      if (op->is_pure() && op->type.is_bool()) ops_.push_back(op);
    }
    walk(loop.body(), [&](const Op& op) { ops_.push_back(&op); });
  }

  Interior find() {
    if (ops_.size() > kMaxOps || loop_.body().params[row_]->type != Scalar::i32) return {};
    for (size_t axis = 0; axis <= row_; ++axis) {
      Facts& index = facts_[loop_.body().params[axis]->id];
      index.is_fixed = axis < row_;
      if (axis < row_ || has_long_rows_) index.form = Form{axis};
    }
    for (const Op* op : ops_) {
      facts_[op->id].is_fixed =
          op->is_pure() && std::ranges::all_of(op->operands, [&](Op* x) { return is_fixed(*x); });
    }
    for (const Op* op : std::views::reverse(ops_)) {
      const bool passes_on = !is_fixed(*op) || (facts_[op->id].matters && op->type.is_bool());
      for (const Op* operand : op->operands) facts_[operand->id].matters |= passes_on;
    }
    for (const Op* op : ops_) examine(*op);
    const bool pays = gain_ > 1 && gain_ * kMaxOpsForEachGain >= std::ssize(ops_);
    return pays ? std::move(interior_) : Interior();
  }

 private:
  struct Facts {
    bool is_fixed = false;
    bool matters = false;   // Something that is not fixed uses it, maybe through other booleans.
    bool is_eased = false;  // A boolean that is known in the interior, or is simpler there.
    std::optional<bool> truth;
    std::optional<Form> form;
  };

  bool is_fixed(const Op& op) const {
    return !op.is_inside(loop_.body()) || facts_[op.id].is_fixed;
  }

  std::optional<Form> form_of(const Op& op) const {
    if (op.type != Scalar::i32) return std::nullopt;
    if (facts_[op.id].form || !is_fixed(op)) return facts_[op.id].form;
    return Form{.shift = op.is_constant() ? op.imm : 0};
  }

  void examine(const Op& op) {
    Facts& facts = facts_[op.id];
    if (is_fixed(op) && op.is_inside(loop_.body())) interior_.fixed.push_back(&op);
    if (op.kind == for_) {
      const Op& index = *op.body().params[0];
      if (index.type == Scalar::i32 && index.range.within({-2 * kEdge, 2 * kEdge})) {
        facts_[index.id].form = Form{.slack = index.range};
        interior_.indices.push_back(&index);
      }
    }
    if (op.operands.empty()) return;
    if (op.is_pure() && op.type.is_bool() && !op.is_access()) {
      if (is_fixed(op) && facts.matters) interior_.tests.push_back(&op);
      if (!is_fixed(op) || facts.matters) examine_test(op);
      return;
    }
    if (!is_fixed(op) && facts_[op.operands[0]->id].is_eased) ++gain_;
    if (op.is_pure() && op.type == Scalar::i32) facts.form = examine_index(op);
    if (facts.form && !is_fixed(op)) interior_.indices.push_back(&op);
  }

  void examine_test(const Op& op) {
    Facts& facts = facts_[op.id];
    const Facts& x = facts_[op.operands.front()->id];
    const Facts& y = facts_[op.operands.back()->id];
    if (op.kind == bit_not && x.truth) facts.truth = !*x.truth;
    if (op.kind == bit_and || op.kind == bit_or) {
      const bool decisive = op.kind == bit_or;
      facts.truth = x.truth == decisive || y.truth == decisive ? decisive
                    : x.truth == y.truth                       ? x.truth
                                                               : std::nullopt;
    }
    if (info(op.kind).typing == Typing::compare) facts.truth = guess(op);
    if (facts.truth) interior_.outcomes[&op] = {nullptr, *facts.truth ? 1 : 0};
    facts.is_eased = facts.truth || x.is_eased || y.is_eased;
  }

  std::optional<bool> guess(const Op& test) {
    const bool swaps = test.kind != in_range && !has_axis(*test.operands[0]);
    const Op& index = *test.operands[swaps ? 1 : 0];
    const Op& limit = *test.operands[swaps ? 0 : 1];
    if (!form_of(index) || !is_fixed(limit)) return std::nullopt;
    if (test.kind == in_range) {
      const std::optional<size_t> axis = axis_of(index);
      const bool is_known = axis && limit.is_constant() && constant_trips(loop_, *axis);
      if (is_known && side_of(index, limit) != Side::below) return std::nullopt;
      assume(index, Limit{nullptr, 0}, Limit{&limit, 0});
      return true;
    }
    const Side side = side_of(index, limit);
    if (side == Side::unknown) return std::nullopt;
    const bool is_ordered = test.kind == lt || test.kind == le;
    const bool truth = is_ordered ? (side == Side::below) != swaps : test.kind == ne;
    keep_to(side, index, limit, is_ordered && truth == (test.kind == le));
    return truth;
  }

  std::optional<Form> examine_index(const Op& op) {
    const Op& x = *op.operands.front();
    const Op& y = *op.operands.back();
    if (op.kind == add || op.kind == sub) {
      const std::optional<Form> a = form_of(x);
      const std::optional<Form> b = form_of(y);
      if (!a || !b || (b->axis && (a->axis || op.kind == sub))) return std::nullopt;
      if (op.kind == sub) return Form{a->axis, a->shift - b->shift, a->slack - b->slack};
      return Form{a->axis ? a->axis : b->axis, a->shift + b->shift, a->slack + b->slack};
    }
    if (is_fixed(op)) return std::nullopt;  // It costs the row nothing.
    if (const std::optional<bool> truth = facts_[x.id].truth; op.kind == select && truth)
      return becomes(op, *op.operands[*truth ? 1 : 2]);
    if (op.kind == min || op.kind == max) {
      const auto [index, limit] = has_axis(x) ? std::pair(&x, &y) : std::pair(&y, &x);
      const Side side = op.kind == min ? Side::below : Side::above;
      if (!has_axis(*index) || !is_fixed(*limit)) return std::nullopt;
      if (limit->is_constant() && side_of(*index, *limit) != side) return std::nullopt;
      keep_to(side, *index, *limit, true);
      return becomes(op, *index);
    }
    const bool masks = op.kind == bit_and && y.is_constant() && y.imm > 0 &&
                       std::has_single_bit(static_cast<uint64_t>(y.imm) + 1);
    return (op.kind == rem || masks) && has_axis(x) && is_fixed(y) ? unwrap(op) : std::nullopt;
  }

  // `(j + n - 1) % n` is mostly in its second period.
  std::optional<Form> unwrap(const Op& op) {
    const Op& index = *op.operands[0];
    const Op& divisor = *op.operands[1];
    if (!divisor.is_constant()) {
      if (side_of(index, divisor) != Side::below) return std::nullopt;
      assume(index, Limit{nullptr, 0}, Limit{&divisor, 0});
      return becomes(op, index);
    }
    const Form form = form_of(index).value_or(Form());
    const Range all = loop_.body().params[form.axis.value_or(row_)]->range;
    const Wide period = divisor.imm + (op.kind == bit_and ? 1 : 0);
    const Wide middle = (all.low + all.high) / 2 + form.shift;
    if (period <= kEdge || period < all.high - all.low - kEdge || middle < 0) return std::nullopt;
    const Wide start = middle / period * period;
    if (start + period > INT32_MAX) return std::nullopt;
    assume(index, Limit{nullptr, start}, Limit{nullptr, start + period});
    return becomes(op, index, static_cast<int64_t>(-start));
  }

  std::optional<size_t> axis_of(const Op& op) const { return form_of(op).value_or(Form()).axis; }
  bool has_axis(const Op& op) const { return axis_of(op).has_value(); }

  // On which side of a limit an index mostly is.
  Side side_of(const Op& index, const Op& limit) const {
    const Form form = form_of(index).value_or(Form());
    if (!form.axis) return Side::unknown;
    const size_t axis = *form.axis;
    const auto [base, constant] = split_constant(const_cast<Op*>(&limit));
    const auto distance = [&](size_t end) -> std::optional<Wide> {
      const auto [other, margin] = split_constant(loop_.operands[2 * axis + end]);
      if (other != base) return std::nullopt;
      return (constant - form.shift - margin) * (end == 0 ? 1 : -1);
    };
    const std::optional<Wide> from_start = distance(0);
    const std::optional<Wide> from_end = distance(1);
    if (from_start && *from_start <= kEdge && from_start <= from_end.value_or(kEdge))
      return Side::above;
    return from_end && *from_end <= kEdge ? Side::below : Side::unknown;
  }

  void keep_to(Side side, const Op& index, const Op& limit, bool may_equal) {
    if (side == Side::below) assume(index, std::nullopt, Limit{&limit, may_equal ? 1 : 0});
    if (side == Side::above) assume(index, Limit{&limit, may_equal ? 0 : 1}, std::nullopt);
  }

  void assume(const Op& index, std::optional<Limit> low, std::optional<Limit> high) {
    if (is_fixed(index)) return;  // The test itself says whether it holds.
    const Form form = form_of(index).value_or(Form());
    const bool moves = form.axis == row_;
    interior_.assumptions.push_back({&index, moves, form.slack, low, high});
    if (moves) gain_ += 2;
  }

  std::optional<Form> becomes(const Op& op, const Op& value, int64_t constant = 0) {
    interior_.outcomes[&op] = {&value, constant};
    std::optional<Form> form = form_of(value);
    if (form) form->shift += constant;
    return form;
  }

  const Op& loop_;
  size_t row_;  // The last axis.
  bool has_long_rows_;
  std::vector<const Op*> ops_;
  std::vector<Facts> facts_;
  int gain_ = 0;
  Interior interior_;
};

}  // namespace

Interior find_interior(const Function& task, const Op& loop, int lanes) {
  return Finder(task, loop, lanes).find();
}

}  // namespace taichi::passes
