#include "taichi/ir/fold.h"

#include <cmath>

namespace taichi::ir {
namespace {

using enum OpKind;

template <class Number>
std::optional<Wide> compare(OpKind kind, Number a, Number b) {
  switch (kind) {
    case eq: return a == b;
    case ne: return a != b;
    case lt: return a < b;
    case le: return a <= b;
    case in_range: return 0 <= a && a < b;
    default: return std::nullopt;
  }
}

// A negative power is a fraction, which truncates to zero unless the base is 1 or -1.
Wide integer_power(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto rest = static_cast<uint64_t>(exponent); rest != 0; rest >>= 1, square *= square) {
    if ((rest & 1) != 0) power *= square;
  }
  return power;
}

std::optional<Wide> fold_integers(OpKind kind, Type type, Wide a, Wide b) {
  const uint64_t pattern = static_cast<uint64_t>(a) & (~uint64_t{0} >> (64 - type.bits()));
  const bool shifts_all = b < 0 || b >= type.bits();
  const bool rounds_up = b != 0 && a % b != 0 && (a < 0) != (b < 0);
  switch (kind) {
    case neg: return -a;
    case abs: return a < 0 ? -a : a;
    case bit_not: return ~a;
    case popcount: return std::popcount(pattern);
    case ctz: return std::min(std::countr_zero(pattern), type.bits());
    case clz: return type.bits() - std::bit_width(pattern);
    case add: return a + b;
    case sub: return a - b;
    case mul: return Wide{static_cast<uint64_t>(a) * static_cast<uint64_t>(b)};
    case div: return b == 0 ? 0 : a / b;
    case rem: return b == 0 ? 0 : a % b;
    case floor_div: return b == 0 ? 0 : a / b - (rounds_up ? 1 : 0);
    case mod: return b == 0 ? 0 : a % b + (rounds_up ? b : 0);
    case pow: return integer_power(a, b);
    case min: return std::min(a, b);
    case max: return std::max(a, b);
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case shl: return shifts_all ? 0 : pattern << b;
    case shr: return a >> (shifts_all ? 64 : b);
    default: return compare(kind, a, b);
  }
}

// Doubles have more than twice the digits of floats, so rounding twice changes no basic operation.
std::optional<double> fold_reals(OpKind kind, double a, double b) {
  switch (kind) {
    case neg: return -a;
    case abs: return std::abs(a);
    case floor: return std::floor(a);
    case ceil: return std::ceil(a);
    case round: return std::round(a);
    case sqrt: return std::sqrt(a);
    case exp: return std::exp(a);
    case log: return std::log(a);
    case sin: return std::sin(a);
    case cos: return std::cos(a);
    case tan: return std::tan(a);
    case tanh: return std::tanh(a);
    case asin: return std::asin(a);
    case acos: return std::acos(a);
    case atan2: return std::atan2(a, b);
    case pow: return std::pow(a, b);
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case div: return a / b;
    case min: return std::fmin(a, b);
    case max: return std::fmax(a, b);
    default: return std::nullopt;
  }
}

// Kernels take subnormal numbers for zero.
template <class Real>
Real flushed(Real value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(Real{0}, value) : value;
}

// A constant cannot hold every pattern of bits, and those casts are left to run.
std::optional<int64_t> fold_bit_cast(const Op& from, Type to) {
  int64_t bits = from.imm;
  if (from.type.scalar == Scalar::f32) bits = std::bit_cast<int32_t>(float(from.real()));
  if (from.type.scalar == Scalar::f16) bits = std::bit_cast<int16_t>(_Float16(from.real()));
  const auto exactly = [](auto real) -> std::optional<int64_t> {
    if (flushed(real) != real) return std::nullopt;  // Subnormal, or NaN.
    return std::bit_cast<int64_t>(double{real});
  };
  switch (to.scalar) {
    case Scalar::f16:
      return exactly(static_cast<float>(std::bit_cast<_Float16>(static_cast<int16_t>(bits))));
    case Scalar::f32: return exactly(std::bit_cast<float>(static_cast<int32_t>(bits)));
    case Scalar::f64: return exactly(std::bit_cast<double>(bits));
    default: return encode_integer(to, bits);
  }
}

}  // namespace

int64_t encode_integer(Type type, Wide value) {
  if (type.scalar == Scalar::f64) return encode_real(type, static_cast<double>(value));
  if (type.is_float()) return encode_real(type, static_cast<float>(value));
  const int spare = 64 - type.bits();
  const uint64_t top = static_cast<uint64_t>(value) << spare;
  return type.is_signed() ? static_cast<int64_t>(top) >> spare : static_cast<int64_t>(top >> spare);
}

int64_t encode_real(Type type, double value) {
  if (type.is_bool()) return value != 0 ? 1 : 0;
  if (type.is_integer()) return encode_integer(type, std::abs(value) < 0x1p64 ? Wide(value) : 0);
  if (type.scalar == Scalar::f64) return std::bit_cast<int64_t>(flushed(value));
  const float single = flushed(static_cast<float>(value));
  return std::bit_cast<int64_t>(type.scalar == Scalar::f16 ? double{static_cast<_Float16>(single)}
                                                           : single);
}

std::optional<int64_t> fold(const Op& op) {
  if (op.operands.empty() || op.is_access()) return std::nullopt;
  if (!std::ranges::all_of(op.operands, &Op::is_constant)) return std::nullopt;
  const Op& a = *op.operands.front();
  const Op& b = *op.operands.back();
  if (op.kind == splat || op.kind == lane) return a.imm;
  if (op.kind == bit_cast) return fold_bit_cast(a, op.type);
  if (op.kind == cast) {
    if (a.type.is_float()) return encode_real(op.type, a.real());
    return encode_integer(op.type, op.type.is_bool() ? Wide{a.imm != 0} : a.integer());
  }
  if (!a.type.is_float()) {
    const auto value = fold_integers(op.kind, a.type, a.integer(), b.integer());
    return value ? std::optional(encode_integer(op.type, *value)) : std::nullopt;
  }
  if (const auto truth = compare(op.kind, a.real(), b.real())) return static_cast<int64_t>(*truth);
  const auto value = fold_reals(op.kind, a.real(), b.real());
  return value ? std::optional(encode_real(op.type, *value)) : std::nullopt;
}

}  // namespace taichi::ir
