"""A C function of a library: its parameters, and how they become those of kernels."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from taichi.aot.description import NONE, Action, Axis, Pointer, Scalar, Step
from taichi.lang.dtype import BY_NUMPY, DataType, i64
from taichi.lang.exception import TaichiRuntimeTypeError
from taichi.lang.parameters.annotations import NdarrayType, Template
from taichi.lang.parameters.array_parameter import Signature
from taichi.lang.parameters.packs import PackType, StructArrayType
from taichi.lang.parameters.texture import Texture, TextureType
from taichi.lang.parameters.texture_format import Encoding
from taichi.lang.storage.ndarray import Ndarray, StructNdarray
from taichi.lang.values.compound_types import (
    MatrixType,
    StructType,
    cook_type,
    element_type,
    vector,
)
from taichi.lang.values.value import describe

MISSING: Any = object()
_MOST_COMPACT = 2**30 - 1  # Offsets into such an array are 32 bits wide.


@dataclasses.dataclass
class Parameter:
    name: str
    type: Any  # Of a scalar, a vector, a matrix or a struct. `str` for a path.
    is_pointer: bool = False
    is_written: bool = False
    axes: list[Axis] | None = None  # Of an array.


class Array(NamedTuple):
    pointer: int
    signature: Signature


class Constant(NamedTuple):
    value: Any


Leaf = Scalar | Array | Constant  # What a kernel gets for one of its own leaves.


def c_layout(of: Any) -> tuple[list[tuple[int, int]], int, int]:
    """The offset and the size of each scalar of a value, and its own size and alignment."""
    if not isinstance(of, StructType):
        dtype, count = (of.dtype, math.prod(of.shape)) if isinstance(of, MatrixType) else (of, 1)
        size = dtype.numpy.itemsize
        return [(k * size, size) for k in range(count)], count * size, size
    scalars, end, widest = [], 0, 1
    for own, size, alignment in map(c_layout, of.members.values()):
        end += -end % alignment
        scalars += [(end + offset, width) for offset, width in own]
        end, widest = end + size, max(widest, alignment)
    return scalars, max(end + -end % widest, 1), widest


def _kind_of_array(name: str, of: NdarrayType, example: Any) -> tuple[Any, int]:
    """The type of its elements, and the number of its axes."""
    if isinstance(example, StructNdarray):
        return example.dtype, len(example.shape)
    if isinstance(example, Ndarray):
        return example.element_type, len(example.shape)
    if isinstance(example, np.ndarray) and example.dtype in BY_NUMPY:
        axes = max(example.ndim - (of.dtype.ndim if isinstance(of.dtype, MatrixType) else 0), 0)
        return element_type(BY_NUMPY[example.dtype], example.shape[axes:]), axes
    given = of if example is MISSING else example
    if not isinstance(given, NdarrayType):
        raise TaichiRuntimeTypeError(f"`{name}` is an array, but its example is {describe(given)}.")
    element, ndim = given.dtype or of.dtype, of.ndim if given.ndim is None else given.ndim
    is_vague = isinstance(element, MatrixType) and None in (element.dtype, *element.shape)
    if element is None or ndim is None or is_vague:
        raise TaichiRuntimeTypeError(
            f"C needs to know what the array `{name}` holds. Give its annotation a `dtype` and an "
            "`ndim`, or give an example of it in `template_args`."
        )
    return cook_type(element), ndim


class Function:
    """Its parameters arrive in words, after the context. One with no name is for the runtime."""

    def __init__(
        self, name: str = "", doc: str = "", action: Action = Action.launch, subject: int = NONE
    ) -> None:
        self.name, self.doc, self.action, self.subject = name, doc, action, subject
        self.parameters: list[Parameter] = []
        self.pointers: list[Pointer] = []
        self.steps: list[Step] = []

    def add(self, parameter: Parameter) -> int:
        """Gives its word."""
        self.parameters.append(parameter)
        return len(self.parameters)

    def add_length(self, name: str) -> int:
        return self.add(Parameter(name, i64))

    def add_value(self, name: str, of: Any, is_result: bool = False) -> list[Scalar]:
        """A scalar goes by value, and all else by its address."""
        if isinstance(of, tuple):
            parts = [self.add_value(f"{name}{k}", part, is_result) for k, part in enumerate(of)]
            return [scalar for part in parts for scalar in part]
        scalars, size, alignment = c_layout(of)
        if isinstance(of, DataType) and not is_result:
            return [Scalar(self.add(Parameter(name, of)), NONE, size)]
        word = self.add(Parameter(name, of, True, is_result))
        self.pointers.append(Pointer(name, word, alignment, []))
        return [Scalar(word, *scalar) for scalar in scalars]

    def add_array(
        self, name: str, dtype: DataType, axes: list[Axis], components: Any = None, **more: Any
    ) -> Array:
        """Of scalars and of any size, unless `components` gives the shape of an element."""
        axes = axes + [Axis(length=length) for length in components or ()]
        word = self.add(Parameter(name, dtype, True, axes=axes))
        if components is not None:
            more["most_elements"] = _MOST_COMPACT
        self.pointers.append(Pointer(name, word, dtype.numpy.itemsize, axes, **more))
        return Array(len(self.pointers) - 1, Signature.of(dtype, len(axes), components))

    def add_shaped_array(self, name: str, element: Any, ndim: int) -> Array:
        """A pointer, and then the length of each axis."""
        dtype, shape = (
            (element.dtype, element.shape) if isinstance(element, MatrixType) else (element, ())
        )
        axes = [Axis(len(self.parameters) + 2 + k) for k in range(ndim)]
        array = self.add_array(name, dtype, axes, shape)
        for k in range(ndim):
            self.add_length(f"{name}_length" if ndim == 1 else f"{name}_shape{k}")
        return array

    def add_texture(self, name: str, fmt: Any, ndim: int) -> list[Leaf]:
        encoding = Encoding.of(fmt)
        texel = vector(len(encoding.channels), encoding.dtype)
        return [Constant(fmt.value), self.add_shaped_array(name, texel, ndim)]

    def add_argument(self, name: str, of: Any, example: Any) -> tuple[Any, list[Leaf]]:
        """For a kernel's parameter. Gives the type to trace it with, and its leaves."""
        if isinstance(of, Template):
            if example is MISSING:
                raise TaichiRuntimeTypeError(f"`template_args` lacks the template `{name}`.")
            return of, [Constant(example)]
        if isinstance(of, TextureType):
            fmt = example.fmt if isinstance(example, Texture | TextureType) else of.fmt
            if fmt is None or of.fmt not in (None, fmt):
                raise TaichiRuntimeTypeError(f"`template_args` needs {of} for `{name}`.")
            return of, self.add_texture(name, fmt, of.num_dimensions)
        if isinstance(of, NdarrayType):
            element, ndim = _kind_of_array(name, of, example)
            of.check(name, element, ndim)
            if isinstance(element, StructType):
                return StructArrayType(element, of.boundary), self._add_members(name, element, ndim)
            return of, [self.add_shaped_array(name, element, ndim)]
        if isinstance(of, PackType):
            leaves = []
            for member, kind in of.members.items():
                own = getattr(example, member, MISSING)
                leaves += self.add_argument(f"{name}_{member}", kind, own)[1]
            return of, leaves
        return of, [*self.add_value(name, of)]

    def _add_members(self, name: str, of: Any, ndim: int) -> list[Leaf]:
        """An array of structs is an array for each member, as in Python."""
        if not isinstance(of, StructType):
            return [self.add_shaped_array(name, of, ndim)]
        parts = [self._add_members(f"{name}_{key}", part, ndim) for key, part in of.members.items()]
        return [leaf for part in parts for leaf in part]

    def add_step(self, step: Step) -> None:
        self.steps.append(step)
        for pointer, _, is_written in step.arrays:
            self.parameters[self.pointers[pointer].word - 1].is_written |= is_written
