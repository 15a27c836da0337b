"""A stand-in for `ti` that runs kernels in order, in plain Python."""

import ast
import functools
import itertools
import operator
from types import SimpleNamespace

import numpy as np

from random_kernels.scalars import FUNCTIONS, OPERATORS, Number


def _inside(key, shape, first=0):
    key = () if key is None else key if isinstance(key, tuple) else (key,)
    index = tuple([operator.index(part) - first for part in key])
    for k, n in zip(index, shape, strict=False):
        if not 0 <= k < n:
            return None
    return index


def _ndrange(*axes):
    ranges = [range(*axis) if isinstance(axis, tuple) else range(axis) for axis in axes]
    return itertools.product(*ranges) if len(ranges) > 1 else iter(ranges[0])


class Matrix:
    """Or a vector. As in a field, a read outside it gives zero, and a write fails."""

    def __init__(self, entries):
        self.entries = np.array(entries, object)

    def __getitem__(self, key):
        if isinstance(key, tuple) and slice(None) in [k for k in key if isinstance(k, slice)]:
            return Matrix(self.entries[key])
        index = _inside(key, self.entries.shape)
        return self.entries.flat[0].like(0) if index is None else self.entries[index]

    def __setitem__(self, key, value):
        if isinstance(value, Matrix):
            self.entries[key] = value.entries
        elif (index := _inside(key, self.entries.shape)) is None:
            Number.faults.stray_write = True
        else:
            self.entries[index] = value

    def __getattr__(self, swizzle):
        if not set(swizzle) <= set("xyz"):
            raise AttributeError(swizzle)
        return Matrix([self["xyz".index(letter)] for letter in swizzle])

    def __neg__(self):
        return _entrywise(operator.neg)(self)

    def __matmul__(self, other):
        return Matrix(self.entries.dot(other.entries))

    def transpose(self):
        return Matrix(self.entries.T)

    def outer_product(self, other):
        return Matrix(np.outer(self.entries, other.entries))

    def sum(self):
        return functools.reduce(operator.add, self.entries.flat)

    def max(self):
        return functools.reduce(FUNCTIONS["max"], self.entries.flat)

    def norm_sqr(self):
        return (self * self).sum()

    def any(self):
        return any(self.entries.flat)

    def all(self):
        return all(self.entries.flat)


def _entrywise(function):
    def apply(*operands):
        for x in operands:
            if isinstance(x, Matrix):
                break
        else:
            return function(*operands)
        arrays = [x.entries if isinstance(x, Matrix) else np.array(x, object) for x in operands]
        return Matrix(np.frompyfunc(function, len(arrays), 1)(*arrays))

    return apply


for _name in OPERATORS:
    setattr(Matrix, _name, _entrywise(getattr(operator, _name)))


class Cell(Matrix):
    """A vector in a field, to which writes go through."""

    def __init__(self, elements):
        self.elements, self.as_read = elements, elements.array.tolist()

    @functools.cached_property
    def entries(self):
        exists, dtype = self.elements.exists, self.elements.dtype
        return np.array([Number(x if exists else 0, dtype) for x in self.as_read], object)

    def __getitem__(self, key):
        return self.elements[key]

    def __setitem__(self, key, value):
        self.elements[key] = value


class Elements:
    """A field or an array. Outside it reads give zero, and writes fail."""

    def __init__(self, array, dtype, has_vectors=False, first=0, exists=True):
        self.array, self.dtype, self.has_vectors = array, dtype, has_vectors
        self.first, self.exists = first, exists
        self.shape = array.shape[: array.ndim - has_vectors]

    def __iter__(self):
        return _ndrange(*((self.first, self.first + n) for n in self.shape))

    def locate(self, key):
        return _inside(key, self.shape, self.first) if self.exists else None

    def __getitem__(self, key):
        Number.faults.count_read()
        index = self.locate(key)
        if self.has_vectors:
            some_cell = self.array[index or (0,) * len(self.shape)]
            return Cell(Elements(some_cell, self.dtype, exists=index is not None))
        return Number(0 if index is None else self.array[index].item(), self.dtype, (self, key))

    def __setitem__(self, key, value):
        if (index := self.locate(key)) is None:
            Number.faults.stray_write = True
        elif isinstance(value, Matrix):
            self.array[index] = [entry.number for entry in value.entries]
        else:
            self.array[index] = value.number


class StructField:
    """Of which kernels use the member `m`, as `x.m[i]` or as `x[i].m`."""

    def __init__(self, member):
        self.m = member

    def __iter__(self):
        return iter(self.m)

    def __getitem__(self, key):
        return StructElement(self.m, key)


class StructElement:
    def __init__(self, member, key):
        self.member, self.key = member, key

    @property
    def m(self):
        return self.member[self.key]

    @m.setter
    def m(self, value):
        self.member[self.key] = value


def copied(value):
    if isinstance(value, Matrix):
        return Matrix(value.entries)
    if isinstance(value, SimpleNamespace):
        return SimpleNamespace(**{name: copied(member) for name, member in vars(value).items()})
    return tuple(map(copied, value)) if isinstance(value, tuple) else value


def parse(source):
    """Unlike Python's, an assignment copies."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            node.value = ast.Call(ast.parse("ti.copied", mode="eval").body, [node.value], [])
    return ast.fix_missing_locations(tree)


def _atomic(combine):
    def atomic(old, operand):
        elements, key = old.home
        elements[key] = combine(old, operand)
        return old

    return atomic


class _Type(str):
    __slots__ = ()

    def __call__(self, number):
        return Number(number, self) if type(number) is Number else _literal(number, self)


_literal = functools.cache(Number)


def _unchanged(x):
    return x


ti = SimpleNamespace(
    **{name: _Type(name) for name in "i8 i16 i32 i64 u8 u16 u32 u64 f16 f32 f64".split()},
    **{name: _entrywise(function) for name, function in FUNCTIONS.items()},
    **dict.fromkeys(["kernel", "func", "real_func", "static", "grouped"], _unchanged),
    **{
        f"atomic_{name}": _atomic(FUNCTIONS.get(name) or getattr(operator, f"__{name}__"))
        for name in "add sub mul min max and or xor".split()
    },
    types=SimpleNamespace(ndarray=dict, vector=lambda *_: None, struct=lambda **_: SimpleNamespace),
    math=SimpleNamespace(
        popcnt=lambda x: x.like(x.unsigned().bit_count()),
        clz=lambda x: x.like(int(x.dtype[1:]) - x.unsigned().bit_length()),
    ),
    loop_config=dict,
    ndrange=_ndrange,
    Vector=Matrix,
    Matrix=Matrix,
    copied=copied,
)
