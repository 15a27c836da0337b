"""The meaning of the language, in plain Python: a stand-in for `ti` that runs kernels in order.

It shares no code with the compiler.
"""

import itertools
import math
import operator
from types import SimpleNamespace

import numpy as np


class Faults:
    def __init__(self):
        self.division = self.stray_write = False


def wrapped(number, dtype):
    bits = int(dtype[1:])
    if dtype[0] == "f":
        kind = np.float32 if bits == 32 else np.float64
        rounded = float(
            kind(
                np.int64(number) if isinstance(number, int) and number < 2**63 else np.array(number)
            )
        )
        return math.copysign(0.0, rounded) if abs(rounded) < np.finfo(kind).tiny else rounded
    lowest = -(1 << bits - 1) if dtype[0] == "i" else 0
    return (int(number) - lowest) % (1 << bits) + lowest


class Number:
    """The operands of an operator have one type. `home` is the element that it was read from."""

    faults = Faults()

    def __init__(self, number, dtype, home=None):
        self.dtype, self.home = dtype, home
        self.number = wrapped(number.number if isinstance(number, Number) else number, dtype)

    def like(self, number):
        return Number(number, self.dtype)

    def __index__(self):
        return self.number

    def __neg__(self):
        return self.like(-self.number)

    def __invert__(self):
        return self.like(~self.number)

    def __truediv__(self, other):
        return self.like(np.float64(self.number) / other.number)

    def divide(self, other, operation):
        if other.number == 0:
            Number.faults.division = True
            return self.like(0)
        return self.like(operation(self.number, other.number))

    def __floordiv__(self, other):
        return self.divide(other, operator.floordiv)

    def __mod__(self, other):
        return self.divide(other, operator.mod)

    def shift_count(self):
        return self.number if 0 <= self.number < 64 else 64

    def __lshift__(self, other):
        return self.like(self.number << other.shift_count())

    def __rshift__(self, other):
        return self.like(self.number >> other.shift_count())


def _add_operator(name, gives_number):
    operation = getattr(operator, name)

    def method(self, other):
        outcome = operation(self.number, other.number)
        return self.like(outcome) if gives_number else outcome

    setattr(Number, name, method)


for _name in "add sub mul and or xor lt le gt ge eq ne".split():
    _add_operator(f"__{_name}__", gives_number=len(_name) == 3 or _name == "or")


class Elements:
    """A field, an array or one of their vectors. Outside it reads give zero, and writes fail."""

    def __init__(self, array, dtype, axes, first=0):
        self.array, self.dtype, self.axes, self.first = array, dtype, axes, first

    def locate(self, key):
        key = () if key is None else key if isinstance(key, tuple) else (key,)
        index = tuple(operator.index(part) - self.first for part in key)
        inside = self.array is not None and all(
            0 <= k < n for k, n in zip(index, self.array.shape, strict=False)
        )
        return index if inside else None

    def __getitem__(self, key):
        index = self.locate(key)
        if self.axes == "cells of vectors":
            return Elements(None if index is None else self.array[index], self.dtype, "scalars")
        return Number(0 if index is None else self.array[index].item(), self.dtype, (self, key))

    def __setitem__(self, key, value):
        index = self.locate(key)
        if index is None:
            Number.faults.stray_write = True
        else:
            self.array[index] = (
                [entry.number for entry in value] if isinstance(value, list) else value.number
            )


def _truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _extreme(choose):
    return lambda a, b: (
        b
        if math.isnan(a.number)
        else a
        if math.isnan(b.number)
        else a.like(choose(a.number, b.number))
    )


def _atomic(combine):
    def atomic(old, operand):
        elements, key = old.home
        elements[key] = combine(old, operand)

    return atomic


def _real(function):
    return lambda x: x.like(function(np.float64(x.number)))


def _round(x):
    whole = np.trunc(x)
    return whole + np.sign(x) * (abs(x - whole) >= 0.5)


def _ndrange(*axes):
    return itertools.product(
        *(range(*axis) if isinstance(axis, tuple) else range(axis) for axis in axes)
    )


class _Type(str):
    __slots__ = ()

    def __call__(self, number):
        return Number(number, self)


ti = SimpleNamespace(
    **{name: _Type(name) for name in "i8 i16 i32 i64 u8 u16 u32 u64 f32 f64".split()},
    kernel=lambda function: function,
    func=lambda function: function,
    static=lambda x: x,
    types=SimpleNamespace(ndarray=dict),
    ndrange=_ndrange,
    Vector=list,
    cast=Number,
    select=lambda test, yes, no: yes if test else no,
    abs=lambda x: x.like(abs(x.number)),
    min=_extreme(min),
    max=_extreme(max),
    atomic_min=_atomic(_extreme(min)),
    atomic_max=_atomic(_extreme(max)),
    floor=_real(np.floor),
    ceil=_real(np.ceil),
    round=_real(_round),
    sqrt=_real(np.sqrt),
    raw_div=lambda a, b: a.divide(b, _truncated),
    raw_mod=lambda a, b: a.divide(b, lambda x, y: x - y * _truncated(x, y)),
)
