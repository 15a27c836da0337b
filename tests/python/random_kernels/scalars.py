"""The meaning of the language's numbers, in plain Python. It shares no code with the compiler."""

import functools
import math
import operator

import numpy as np


class TooLongError(Exception):
    """A few programs in a hundred would take as long as all the others."""


class Faults:
    def __init__(self, most_reads=math.inf):
        self.division = self.stray_write = False
        self.reads_left = most_reads

    def count_read(self):
        self.reads_left -= 1
        if self.reads_left < 0:
            raise TooLongError


@functools.cache
def promoted(*dtypes):
    return max(dtypes, key=lambda dtype: (dtype[0] == "f", int(dtype[1:]), dtype[0] == "u"))


def _rounder(kind):
    least = 0.0 if kind is np.float16 else float(np.finfo(kind).tiny)  # Less is flushed.

    def rounded(number):
        if isinstance(number, int):  # Through a double it would be rounded twice.
            number = np.int64(number) if number < 2**63 else np.uint64(number)
        real = float(kind(number))
        return math.copysign(0.0, real) if abs(real) < least else real

    return rounded


def _wrapper(bits, lowest):
    count = 1 << bits
    return lambda number: (int(number) - lowest) % count + lowest


_FIT = {
    **{f"f{bits}": _rounder(getattr(np, f"float{bits}")) for bits in (16, 32, 64)},
    **{f"i{bits}": _wrapper(bits, -(1 << bits - 1)) for bits in (8, 16, 32, 64)},
    **{f"u{bits}": _wrapper(bits, 0) for bits in (8, 16, 32, 64)},
}


class Number:
    """`home` is the container that it was read from, and the key."""

    __slots__ = ("dtype", "home", "number")
    faults = Faults()

    def __init__(self, number, dtype, home=None):
        self.dtype, self.home = dtype, home
        self.number = _FIT[dtype](number.number if type(number) is Number else number)

    def like(self, number):
        return Number(number, self.dtype)

    def unsigned(self):
        return _FIT["u" + self.dtype[1:]](self.number)

    def __index__(self):
        return self.number

    def __neg__(self):
        return self.like(-self.number)

    def __invert__(self):
        return self.like(~self.number)

    def __pow__(self, other):
        result = self.like(1)
        for _ in range(other):
            result *= self
        return result

    def __lshift__(self, other):
        return self.like(self.number << shift_count(other))

    def __rshift__(self, other):
        return self.like(self.number >> shift_count(other))


def shift_count(count):
    return count.number if 0 <= count.number < 64 else 64


def in_common_type(operation):
    """Makes an operation on Python's numbers one on ours. A truth stays as it is."""

    def apply(*operands):
        first, last = operands[0], operands[-1]
        if type(first) is type(last) is Number and first.dtype == last.dtype:  # As most are.
            outcome = (
                operation(first.number, last.number)
                if len(operands) > 1
                else operation(first.number)
            )
            return outcome if type(outcome) is bool else Number(outcome, first.dtype)
        if not all(isinstance(x, Number | int | float) for x in operands):
            return NotImplemented
        typed = [
            x if isinstance(x, Number) else Number(x, "f32" if isinstance(x, float) else "i32")
            for x in operands
        ]
        dtype = promoted(*(x.dtype for x in typed))
        outcome = operation(
            *(x.number if x.dtype == dtype else Number(x, dtype).number for x in typed)
        )
        return outcome if isinstance(outcome, bool) else Number(outcome, dtype)

    return apply


def _dividing(operation):
    def divide(a, b):
        Number.faults.division |= b == 0
        return operation(a, b) if b else 0

    return in_common_type(divide)


def _truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _extreme(choose):
    return in_common_type(lambda a, b: b if math.isnan(a) else a if math.isnan(b) else choose(a, b))


def _real(function):
    return in_common_type(lambda x: function(np.float64(x)))


def _round(x):
    whole = np.trunc(x)
    return whole + np.sign(x) * (abs(x - whole) >= 0.5)


OPERATORS = [f"__{name}__" for name in "add sub mul and or xor lt le gt ge eq ne".split()]
for _name in OPERATORS:
    setattr(Number, _name, in_common_type(getattr(operator, _name)))
Number.__truediv__ = in_common_type(lambda a, b: np.float64(a) / b)
Number.__floordiv__ = _dividing(operator.floordiv)
Number.__mod__ = _dividing(operator.mod)

FUNCTIONS = {
    "cast": Number,
    "bit_cast": Number,  # Between integers.
    "bit_shr": lambda a, b: a.like(a.unsigned() >> shift_count(b)),
    "select": lambda test, yes, no: yes if test else no,
    "abs": in_common_type(abs),
    "min": _extreme(min),
    "max": _extreme(max),
    "floor": _real(np.floor),
    "ceil": _real(np.ceil),
    "round": _real(_round),
    "sqrt": _real(np.sqrt),
    "raw_div": _dividing(_truncated),
    "raw_mod": _dividing(lambda a, b: a - b * _truncated(a, b)),
}
