// Writes math functions as plain arithmetic.
//
//   exp(x)    becomes    n = round(x / ln 2); 2**n * polynomial(x - n * ln 2)
//
// Each function reduces its argument to a short interval, evaluates a polynomial there, and selects
// among special cases without branching. All stay within a few units in the last place, with or
// without fused multiply-add.
#include "taichi/passes/expand_math.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "taichi/ir/error.h"
#include "taichi/passes/formula.h"
#include "taichi/passes/polynomials.h"
#include "taichi/passes/rewriter.h"

namespace taichi::passes {
namespace {

using std::numbers::pi;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Constants in parts, the leading ones so short that their products with a whole number are exact.
constexpr double kLn2High = 0x1.62ep-1;
constexpr double kLn2Low = 0x1.0bfbe8e7bcd5ep-15;
constexpr std::array kHalfPi = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};
constexpr std::array kHalfPiF32 = {0x1.92p+0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68c234p-39};
constexpr double kMaxReducedAngle = 1e6;
constexpr double kMaxReducedAngleF32 = 8192;
// The binary digits of 2 / pi, after a word of zeros.
constexpr std::array<uint64_t, 20> kTwoOverPi = {0,
                                                 0xa2f9836e4e441529,
                                                 0xfc2757d1f534ddc0,
                                                 0xdb6295993c439041,
                                                 0xfe5163abdebbc561,
                                                 0xb7246e3a424dd2e0,
                                                 0x6492eea09d1921c,
                                                 0xfe1deb1cb129a73e,
                                                 0xe88235f52ebb4484,
                                                 0xe99c7026b45f7e41,
                                                 0x3991d639835339f4,
                                                 0x9c845f8bbdf9283b,
                                                 0x1ff897ffde05980f,
                                                 0xef2f118b5a0a6d1f,
                                                 0x6d367ecf27cb09b7,
                                                 0x4f463f669e5fea2d,
                                                 0x7527bac7ebe5f17b,
                                                 0x3d0739f78a5292ea,
                                                 0x6bfb5fb11f8d5d08,
                                                 0x56033046fc7b6bab};

Formula evaluate(const Polynomial& polynomial, Formula x) {
  const std::span coefficients = x.is_f64() ? polynomial.f64 : polynomial.f32;
  Formula sum = x.like(coefficients[0]);
  for (const double coefficient : coefficients.subspan(1)) sum = sum.fma(x, x.like(coefficient));
  return sum;
}

// x + x^3 P(x^2), given x^2.
Formula odd_series(const Polynomial& polynomial, Formula x, Formula square) {
  return (x * square).fma(evaluate(polynomial, square), x);
}

Formula magnitude(Formula x) { return x.apply(OpKind::abs); }
Formula has_sign_bit(Formula x) { return x.bits() < 0; }
Formula with_sign_of(Formula x, Formula value) { return has_sign_bit(x).choose(-value, value); }
Formula nearest_whole(Formula x, double factor) {
  return x.fma(x.like(factor), x.like(0.5)).apply(OpKind::floor);
}

// exp(x) = 2^n exp(r)
Formula exp(Formula x) {
  const double limit = x.is_f64() ? 750 : 110;
  x = (x < -limit).choose(x.like(-limit), x);
  x = (x > limit).choose(x.like(limit), x);
  const Formula n = nearest_whole(x, std::numbers::log2e);
  const Formula r = n.fma(n.like(-kLn2Low), n.fma(n.like(-kLn2High), x));
  Formula result = (r * r).fma(evaluate(kExp, r), r) + 1;
  // In two halves, so that a result out of range becomes zero or infinity.
  const Formula whole = n.to(Scalar::i32);
  for (const Formula half : {whole >> 1, whole - (whole >> 1)}) {
    const Formula exponent = (half + (x.is_f64() ? 1023 : 127)).to(x.bits().op()->type.scalar);
    result = result * (exponent << x.mantissa_bits()).as(x.op()->type.scalar);
  }
  return result;
}

// Subnormal numbers count as zero.
Formula is_tiny(Formula x) {
  return magnitude(x) <
         (x.is_f64() ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min());
}

// x = 2^n (1 + f), where 1 + f is within a factor of sqrt(2) of 1.
std::pair<Formula, Formula> split_exponent(Formula x) {
  const Formula n = (x.bits() - x.like(std::numbers::sqrt2 / 2).bits()) >> x.mantissa_bits();
  const Formula f = (x.bits() - (n << x.mantissa_bits())).as(x.op()->type.scalar) - 1;
  return {n.to(Scalar::i32).to(x.op()->type.scalar), f};
}

Formula with_special_logs(Formula x, Formula ordinary) {
  const Formula positive = (x < kInfinity).choose(ordinary, x);
  return is_tiny(x).choose(x.like(-kInfinity), (x > 0).choose(positive, x.like(kNan)));
}

// log(1 + f) = 2 atanh(s), where s = f / (2 + f), and so 2 s = f - s f.
Formula log(Formula x) {
  const auto [n, f] = split_exponent(x);
  const Formula s = f / (f + 2);
  const Formula tail = s.fma((s * s * 2).fma(evaluate(kAtanh, s * s), -f), n * kLn2Low);
  return with_special_logs(x, n.fma(x.like(kLn2High), tail + f));
}

// x = n pi/2 + r
struct Angle {
  Formula n;
  Formula r;
};

Angle reduce_angle(Formula x, std::span<const double> half_pi) {
  const Formula n = nearest_whole(x, 2 / pi);
  for (const double part : half_pi) x = n.fma(n.like(-part), x);
  return {n.to(Scalar::i32), x};
}

Formula upper_word_of_product(Formula a, Formula b) {
  const Formula half = a.word(UINT32_MAX);
  const Formula first = (a >> 32) * (b & half) + ((a & half) * (b & half) >> 32);
  const Formula second = (a & half) * (b >> 32) + (first & half);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

// Payne and Hanek's way: x is a whole number m times a power of two, which picks the only digits of
// 2 / pi that matter. Their product with m is the angle in quarter turns, with 62 bits of fraction.
// An f64 can lie so near a multiple of pi / 2 that it needs 64 more.
Angle reduce_huge_angle(Formula x) {
  const int digits = x.mantissa_bits();
  const Formula bits = magnitude(x).bits().to(Scalar::u64);
  const Formula m = (bits & x.word((uint64_t{1} << digits) - 1)) + x.word(uint64_t{1} << digits);
  const Formula start = (bits >> digits) + 62 - ((x.is_f64() ? 1023 : 127) + digits);
  const auto stored = [&](size_t skipped) {
    Formula word = x.word(kTwoOverPi[skipped]);
    for (size_t k = 1; k < (x.is_f64() ? 17 : 3); ++k) {
      word = ((start >> 6) == double(k)).choose(x.word(kTwoOverPi[k + skipped]), word);
    }
    return word;
  };
  const auto window = [&](size_t k) {
    return (stored(k) << (start & 63)) | (stored(k + 1) >> (x.word(64) - (start & 63)));
  };
  const Formula middle = m * window(1);
  const Formula rest = x.is_f64() ? middle + upper_word_of_product(m, window(2)) : middle;
  const Formula turns =
      m * window(0) + upper_word_of_product(m, window(1)) + (rest < middle).to(Scalar::u64);
  const Formula n = ((turns + x.word(uint64_t{1} << 61)) >> 62).to(Scalar::i32);
  const Scalar type = x.op()->type.scalar;
  const Formula r =
      ((turns << 2).as(Scalar::i64).to(type) + rest.to(type) * 0x1p-62) * (pi * 0x1p-65);
  return {(x < 0).choose(-n, n),
          (magnitude(x) < kInfinity).choose(with_sign_of(x, r), x.like(kNan))};
}

Formula trigonometric(OpKind kind, const Angle& angle) {
  const Formula r = angle.r;
  const Formula sine = odd_series(kSin, r, r * r);
  const Formula cosine = (r * r).fma(evaluate(kCos, r * r), r.like(1));
  const Formula quadrant = angle.n + (kind == OpKind::cos ? 1 : 0);
  const Formula odd = (quadrant & 1) != 0;
  if (kind == OpKind::tan) return odd.choose(-cosine, sine) / odd.choose(sine, cosine);
  const Formula value = odd.choose(cosine, sine);
  return ((quadrant & 2) != 0).choose(-value, value);
}

Formula tanh(Formula x) {
  const Formula large = x.like(1) - x.like(2) / (exp(magnitude(x) * 2) + 1);
  return (magnitude(x) < 0.625).choose(odd_series(kTanh, x, x * x), with_sign_of(x, large));
}

// Near 1, acos(a) = 2 asin(sqrt((1 - a) / 2)).
Formula inverse_trigonometric(OpKind kind, Formula x) {
  const Formula a = magnitude(x);
  const Formula steep = a > 0.5;
  const Formula square = steep.choose((x.like(1) - a) * 0.5, x * x);
  const Formula angle = odd_series(kAsin, steep.choose(square.apply(OpKind::sqrt), x), square);
  if (kind == OpKind::asin) return steep.choose(with_sign_of(x, x.like(pi / 2) - angle * 2), angle);
  return steep.choose((x < 0).choose(x.like(pi) - angle * 2, angle * 2), x.like(pi / 2) - angle);
}

Formula atan2(Formula y, Formula x) {
  const Formula steep = magnitude(x) < magnitude(y);
  const Formula low = steep.choose(magnitude(x), magnitude(y));
  const Formula high = steep.choose(magnitude(y), magnitude(x));
  const Formula t = (low == high).choose((high != 0).to(x.op()->type.scalar), low / high);
  Formula angle = odd_series(kAtan, t, t * t);
  angle = steep.choose(x.like(pi / 2) - angle, angle);
  return with_sign_of(y, has_sign_bit(x).choose(x.like(pi) - angle, angle));
}

// The error of the logarithm is multiplied by y, so a power needs more digits than it gives.
Formula power_in_f64(Formula a, Formula y) {
  return exp(y.to(Scalar::f64) * log(a.to(Scalar::f64))).to(Scalar::f32);
}

// The same with pairs of numbers. The product of two upper halves is exact.
Formula power_in_halves(Formula a, Formula y) {
  const auto upper = [](Formula x) {
    return (x.bits() & -std::ldexp(1, x.mantissa_bits() / 2 + 1)).as(x.op()->type.scalar);
  };
  const auto [n, f] = split_exponent(a);
  const Formula d = f + 2;
  const Formula s = f / d;
  const Formula s_low = (f - upper(s) * upper(d) - upper(s) * (f - (upper(d) - 2))) / d;
  const Formula small = (s * s * s * evaluate(kAtanh, s * s) + s_low) * 2 + n * kLn2Low;
  const Formula high = upper(n * kLn2High + upper(s) * 2 + small);
  const Formula low = n * kLn2High - high + upper(s) * 2 + small;

  const Formula leading = upper(y) * high;
  const Formula trailing = (y - upper(y)) * high + y * low;
  const Formula z = leading + trailing;
  const Formula rough = y * with_special_logs(a, high);
  const Formula ordinary = magnitude(rough) < 1000;
  const Formula missed =
      (ordinary & (magnitude(z) < 1000)).choose(trailing - (z - leading), a.like(0));
  return (y == 1).choose(a, exp(ordinary.choose(z, rough)) * (missed + 1));
}

Formula pow(Formula x, Formula y, Formula (&power_of_size)(Formula, Formula)) {
  const Formula size = (magnitude(x) == 1).choose(x.like(1), power_of_size(magnitude(x), y));
  const Formula whole = y.apply(OpKind::floor) == y;
  const Formula odd = whole & ((y * 0.5).apply(OpKind::floor) != y * 0.5);
  const Formula complex = (x < 0) & (x > -kInfinity) & whole.apply(OpKind::bit_not);
  const Formula power = complex.choose(x.like(kNan), odd.choose(with_sign_of(x, size), size));
  return ((y == 0) | (x == 1)).choose(x.like(1), (y != y).choose(y, power));
}

class MathExpander : public Rewriter {
 public:
  MathExpander(const Function& task, bool has_library)
      : Rewriter(task), has_library_(has_library) {}

 private:
  void visit(const Op& op) override {
    const bool transcendental = op.kind >= OpKind::exp && op.kind <= OpKind::pow;
    if (!transcendental || !op.type.is_float() ||
        (has_library_ && op.kind == OpKind::pow && op.type.bits() == 64)) {
      copy(op);
      return;
    }
    const Scalar type = op.type.scalar == Scalar::f16 ? Scalar::f32 : op.type.scalar;
    const Formula x = Formula(b_, get(op.operands.front())).to(type);
    const Formula y = Formula(b_, get(op.operands.back())).to(type);
    set(&op, expand(op.kind, x, y).to(op.type.scalar).op());
  }

  Formula expand(OpKind kind, Formula x, Formula y) {
    switch (kind) {
      case OpKind::exp: return exp(x);
      case OpKind::log: return log(x);
      case OpKind::tanh: return tanh(x);
      case OpKind::asin:
      case OpKind::acos: return inverse_trigonometric(kind, x);
      case OpKind::atan2: return atan2(x, y);
      case OpKind::pow: return pow(x, y, has_library_ ? power_in_f64 : power_in_halves);
      case OpKind::sin:
      case OpKind::cos:
      case OpKind::tan: break;
      default:
        throw ir::InternalError("`" + std::string(ir::info(kind).name) + "` has no expansion");
    }
    if (!has_library_) return trigonometric(kind, reduce_any_angle(x));
    const auto [n, r] = reduce_angle(x.to(Scalar::f64), kHalfPi);
    Op* const usual = trigonometric(kind, {n, r.to(x.op()->type.scalar)}).op();
    const Values chosen =
        b_.branch((magnitude(x) > kMaxReducedAngle).op(),
                  [&] { return Values{x.apply(kind).op()}; }, [&] { return Values{usual}; });
    return {b_, chosen[0]};
  }

  Angle reduce_any_angle(Formula x) {
    const Angle usual = x.is_f64() ? reduce_angle(x, kHalfPi) : reduce_angle(x, kHalfPiF32);
    const auto parts = [](const Angle& angle) { return Values{angle.n.op(), angle.r.op()}; };
    const Values chosen =
        b_.branch((magnitude(x) > (x.is_f64() ? kMaxReducedAngle : kMaxReducedAngleF32)).op(),
                  [&] { return parts(reduce_huge_angle(x)); }, [&] { return parts(usual); });
    return {{b_, chosen[0]}, {b_, chosen[1]}};
  }

  bool has_library_;
};

}  // namespace

Function expand_math(const Function& task, bool has_library) {
  return MathExpander(task, has_library).run();
}

}  // namespace taichi::passes
