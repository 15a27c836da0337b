#include "taichi/ir/range.h"

#include <optional>

#include "taichi/ir/function.h"

namespace taichi::ir {
namespace {

using enum OpKind;

// Far outside every type, and still safe to add up.
constexpr Wide kHuge = Wide{1} << 100;

Wide saturating_product(Wide a, Wide b) {
  Wide product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? kHuge : -kHuge;
  return std::clamp(product, -kHuge, kHuge);
}

Wide floor_quotient(Wide a, Wide positive) { return a / positive - (a % positive < 0 ? 1 : 0); }

// The range of the exact result, before it wraps.
std::optional<Range> exact_range(const Op& op) {
  if (op.kind == constant) return Range{op.integer(), op.integer()};
  if (op.kind == select) return op.operands[1]->range.join(op.operands[2]->range);
  if (op.operands.empty() || !op.operands[0]->type.is_integer()) return std::nullopt;
  const Range a = op.operands.front()->range;
  const Range b = op.operands.back()->range;
  const bool fixed_positive = b.low == b.high && b.low > 0;
  switch (op.kind) {
    case cast:
    case splat: return a;
    case neg: return Range{} - a;
    case abs: return Range{0, std::max(-a.low, a.high)};
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case min: return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
    case max: return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
    case popcount:
    case ctz:
    case clz: return Range{0, op.type.bits()};
    case div:
      if (fixed_positive) return Range{a.low / b.low, a.high / b.low};
      break;
    case floor_div:
      if (fixed_positive) return Range{floor_quotient(a.low, b.low), floor_quotient(a.high, b.low)};
      break;
    case rem:
      if (a.low < 0) break;
      [[fallthrough]];
    case mod:
      if (b.low >= 0) return Range{0, std::max<Wide>(b.high - 1, 0)};
      break;
    case bit_and:
      if (b.low >= 0) return Range{0, b.high};
      break;
    case shr:
      if (fixed_positive && b.low < op.type.bits()) return Range{a.low >> b.low, a.high >> b.low};
      break;
    default: break;
  }
  return std::nullopt;
}

}  // namespace

Range Range::of(Type type) {
  if (!type.is_integer()) return {};
  const Wide count = Wide{1} << type.bits();
  return type.is_signed() ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

Range Range::operator*(const Range& other) const {
  const auto [least, most] =
      std::minmax({saturating_product(low, other.low), saturating_product(low, other.high),
                   saturating_product(high, other.low), saturating_product(high, other.high)});
  return {least, most};
}

Range infer_range(const Op& op) {
  const Range all = Range::of(op.type);
  if (!op.type.is_integer()) return all;
  const std::optional<Range> exact = exact_range(op);
  return exact && exact->within(all) ? *exact : all;
}

}  // namespace taichi::ir
