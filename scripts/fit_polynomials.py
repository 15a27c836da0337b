"""Prints taichi/passes/polynomials.h. Needs mpmath; run clang-format over the output."""

import mpmath as mp

mp.mp.dps = 60
TINY = mp.mpf(10) ** -20


def odd_tail(function):
    """P such that function(x) = x + x^3 P(x^2)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


# Name, what it means, the function, its interval, and the number of terms for f32 and f64.
FITS = [
    (
        "Exp",
        "exp(r) = 1 + r + r^2 P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        (-0.347, 0.3471),
        5,
        11,
    ),
    ("Atanh", "atanh(s) = s + s^3 P(s^2)", odd_tail(mp.atanh), (TINY, 0.0295), 3, 7),
    ("Sin", "sin(r) = r + r^3 P(r^2)", odd_tail(mp.sin), (TINY, 0.62), 3, 6),
    ("Cos", "cos(r) = 1 + r^2 P(r^2)", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, (TINY, 0.62), 4, 7),
    ("Tanh", "tanh(x) = x + x^3 P(x^2)", odd_tail(mp.tanh), (TINY, 0.391), 5, 12),
    ("Asin", "asin(s) = s + s^3 P(s^2)", odd_tail(mp.asin), (TINY, 0.25), 5, 13),
    ("Atan", "atan(t) = t + t^3 P(t^2)", odd_tail(mp.atan), (TINY, 1), 9, 21),
]

print("""// Chebyshev fits, highest power first. Made by scripts/fit_polynomials.py.
#pragma once

#include <initializer_list>

namespace taichi::passes {

struct Polynomial {
  std::initializer_list<double> f32;
  std::initializer_list<double> f64;
};""")
for name, meaning, function, interval, *lengths in FITS:
    fits = [mp.chebyfit(function, interval, length) for length in lengths]
    lists = ", ".join("{" + ", ".join(repr(float(c)) for c in fit) + "}" for fit in fits)
    print(f"\n// {meaning}\ninline constexpr Polynomial k{name}{{{lists}}};")
print("\n}  // namespace taichi::passes")
